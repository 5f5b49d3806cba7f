# An order is shipped whole or not at all.
pipeline: {name: with-key}
error_handling: {strategy: continue, dlq: {path: out/with-key/held.csv}}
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
        - {name: item, type: string}
        - {name: qty, type: int}
        - {name: price, type: decimal, scale: 2}
  - type: sink
    name: shipped
    input: orders
    config: {name: shipped, type: csv, path: out/with-key/shipped.csv}
