# A line fails on another branch after it was added up, and is taken out of its total.
pipeline: {name: line-fails}
error_handling: {strategy: continue, dlq: {path: out/line-fails/held.csv}}
nodes:
  - type: source
    name: claims
    config:
      name: claims
      type: csv
      path: claims.csv
      correlation_key: claim
      schema:
        - {name: claim, type: string}
        - {name: dept, type: string}
        - {name: item, type: string}
        - {name: amount, type: decimal, scale: 2}
        - {name: receipt, type: string}
  - type: aggregate
    name: by_dept
    input: claims
    config: {group_by: [dept], cxl: emit total = sum(amount)}
  - {type: sink, name: totals, input: by_dept, config: {name: totals, type: csv, path: out/line-fails/totals.csv}}
  - type: transform
    name: receipts
    input: claims
    config:
      cxl: ""
      validations:
        - {check: receipt == "yes", message: "{item} has no receipt"}
  - {type: sink, name: paid, input: receipts, config: {name: paid, type: csv, path: out/line-fails/paid.csv}}
