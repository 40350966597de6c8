# `torchpg train`. The keys and their types are in torchpg/cli/schema.py, and each group's options
# come from the dataclass of the same name, so a default is written once. `--help` lists them all.
defaults:
  - train_schema
  - common
  - algo: actor_critic
  - critic: td
  - critic.features: auto
  - model: mlp
  - optimizer: auto
  - policy: auto
  - _self_
  - experiment@_global_: null

hydra:
  job:
    name: train
  sweep:
    dir: "" # The callback sets it from `out`.
    subdir: ${job_name:}
  callbacks:
    sweep:
      _target_: torchpg.cli.sweeps.PrepareSweep
