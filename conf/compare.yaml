defaults:
  - compare_schema
  - common
  - _self_

hydra:
  job:
    name: compare
