# Each line stands alone, so an order can be shipped in part.
pipeline: {name: without-key}
error_handling: {strategy: continue, dlq: {path: out/without-key/held.csv}}
nodes:
  - type: source
    name: orders
    config:
      name: orders
      type: csv
      path: orders.csv
      schema:
        - {name: order_id, type: string}
        - {name: item, type: string}
        - {name: qty, type: int}
        - {name: price, type: decimal, scale: 2}
  - type: sink
    name: shipped
    input: orders
    config: {name: shipped, type: csv, path: out/without-key/shipped.csv}
