defaults:
  - export_schema
  - common
  - _self_

hydra:
  job:
    name: export
