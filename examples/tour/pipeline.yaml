# Invoices whole orders, and reports sales by region.
pipeline: {name: Weekly orders}
error_handling: {strategy: continue, dlq: {path: out/held.csv}}
nodes:
  - type: source
    name: orders
    config:
      name: orders
      type: csv
      path: orders.csv
      correlation_key: order_id
      control_totals: [amount]
      schema:
        - {name: order_id, type: string}
        - {name: region, type: string}
        - {name: item, type: string}
        - {name: qty, type: int}
        - {name: price, type: decimal, scale: 2}
        - {name: amount, type: decimal, scale: 2}
  - type: transform
    name: priced
    input: orders
    config:
      cxl: ""
      validations:
        - {check: amount == qty * price, field: amount, message: "{qty} at {price} is not {amount}"}
  - {type: sink, name: invoiced, input: priced, config: {name: invoiced, type: csv, path: out/invoiced.csv}}
  - type: aggregate
    name: by_region
    input: orders
    config: {group_by: [region], retract: group, cxl: emit sales = sum(amount)}
  - type: transform
    name: plausible
    input: by_region
    config:
      cxl: ""
      validations:
        - {check: sales > 0, message: "{region} has negative sales of {sales}"}
  - {type: sink, name: regions, input: plausible, config: {name: regions, type: csv, path: out/regions.csv}}
