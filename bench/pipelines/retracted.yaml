# No line fails. The totals of each month's first day do, and are then taken out of their department's.
pipeline: {name: retracted}
error_handling: {strategy: continue, dlq: {path: dlq.csv}}
nodes:
  - type: source
    name: orders
    config:
      path: orders.csv
      correlation_key: order_id
      on_unmapped: {mode: drop}
      schema:
        - {name: order_id, type: string}
        - {name: dept, type: string}
        - {name: day, type: date}
        - {name: price, type: decimal, scale: 2}
  - {type: aggregate, name: daily, input: orders, config: {group_by: [dept, day], cxl: emit total = sum(price)}}
  - {type: aggregate, name: yearly, input: daily, config: {group_by: [dept], cxl: emit total = sum(total)}}
  - {type: transform, name: check, input: daily, config: {cxl: emit share = 1000 / (day.day() - 1)}}
  - {type: sink, name: days, input: check, config: {path: days.csv}}
  - {type: sink, name: out, input: yearly, config: {path: out.csv}}
