# No line may be over half of its department's total. Taking one out shrinks the total, so the next may fail.
pipeline: {name: cascade}
error_handling: {strategy: continue, dlq: {path: out/cascade/held.csv}}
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
  - {type: sink, name: totals, input: by_dept, config: {name: totals, type: csv, path: out/cascade/totals.csv}}
  - type: combine
    name: with_total
    input: {line: claims, sum: by_dept}
    config:
      where: line.dept == sum.dept
      cxl: |
        emit claim = line.claim
        emit dept = line.dept
        emit item = line.item
        emit amount = line.amount
        emit total = sum.total
  - type: transform
    name: outliers
    input: with_total
    config:
      cxl: ""
      validations:
        - {check: amount * 2 <= total, field: amount, message: "{item} at {amount} is over half of {total}"}
  - {type: sink, name: paid, input: outliers, config: {name: paid, type: csv, path: out/cascade/paid.csv}}
