# Three totals of the same lines. They differ in what they do about order B, which has a bad line.
pipeline: {name: strict-and-relaxed}
error_handling: {strategy: continue, dlq: {path: out/held.csv}}
nodes:
  - type: source
    name: orders
    config:
      name: orders
      type: csv
      path: orders.csv
      correlation_key: order_id
      schema:
        - {name: order_id, type: string}
        - {name: dept, type: string}
        - {name: amount, type: decimal, scale: 2}

  # Strict, since it groups by the key: B's total is held back.
  - type: aggregate
    name: by_order
    input: orders
    config: {group_by: [order_id], cxl: emit total = sum(amount)}
  - {type: sink, name: strict, input: by_order, config: {name: strict, type: csv, path: out/strict.csv}}

  # Relaxed, since it does not: only B's bad line is left out.
  - type: aggregate
    name: by_dept
    input: orders
    config: {group_by: [dept], cxl: emit total = sum(amount)}
  - {type: sink, name: relaxed, input: by_dept, config: {name: relaxed, type: csv, path: out/relaxed.csv}}

  # Relaxed too, but all of B is left out.
  - type: aggregate
    name: by_dept_whole
    input: orders
    config: {group_by: [dept], retract: group, cxl: emit total = sum(amount)}
  - type: sink
    name: whole_orders
    input: by_dept_whole
    config: {name: whole_orders, type: csv, path: out/whole_orders.csv}
