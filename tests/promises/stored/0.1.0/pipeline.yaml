# Posts a month's journals. Each is posted whole or not at all, and the trial balance ties to those posted.
pipeline: {name: November close}
error_handling: {strategy: continue, dlq: {path: out/held.csv}}
nodes:
  - type: source
    name: journal
    config:
      name: journal
      type: csv
      path: journal.csv
      correlation_key: journal
      control_totals: [amount]
      schema:
        - {name: journal, type: string}
        - {name: date, type: date}
        - {name: account, type: string}
        - {name: memo, type: string}
        - {name: amount, type: decimal, scale: 2}
  - type: transform
    name: balanced
    input: journal
    config:
      analytic_window: {group_by: [journal]}
      cxl: emit off = $window.sum(amount)
      validations:
        - {check: off == 0, scope: group, message: "{journal} is out of balance by {off}"}
  - type: sink
    name: posted
    input: balanced
    config: {name: posted, type: csv, path: out/posted.csv, exclude: ["off"]}
  - type: aggregate
    name: by_account
    input: balanced
    config: {group_by: [account], retract: group, cxl: emit balance = sum(amount)}
  - type: sink
    name: trial_balance
    input: by_account
    config: {name: trial_balance, type: csv, path: out/trial_balance.csv, sort_order: [account]}
