defaults:
  - evaluate_schema
  - common
  - _self_

hydra:
  job:
    name: evaluate
