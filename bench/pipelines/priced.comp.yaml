# For the wide benchmark's call of a composition.
_compose:
  name: priced
  inputs:
    lines: {schema: [{name: price, type: decimal, scale: 2}]}
  outputs: {out: gross}
nodes:
  - type: transform
    name: gross
    input: lines
    config:
      cxl: emit gross = price * 1.2
