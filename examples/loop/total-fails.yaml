# A total fails a check, and drops out. The lines behind it are not at fault.
pipeline: {name: total-fails}
error_handling: {strategy: continue, dlq: {path: out/total-fails/held.csv}}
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
  - type: transform
    name: budget
    input: by_dept
    config:
      cxl: ""
      validations:
        - {check: total <= 1000, message: "{dept} spent {total}, over its budget of 1000"}
  - {type: sink, name: totals, input: budget, config: {name: totals, type: csv, path: out/total-fails/totals.csv}}
