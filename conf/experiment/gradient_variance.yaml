# @package _global_
# How far each estimator's mean over 1,000 steps lies from the exact gradient. The actor's step is
# so small that the policy stays uniform, while the critics learn. Plot metric=gradient_error.
defaults:
  - override /model: linear
  - override /optimizer: sgd

env: torchpg/AccessControl-v0
normalize: false
optimizer:
  actor_lr: 1e-12
  critic_lr: 0.01
steps: 1e5
log_every: 1000
log_gradient: true
num_seeds: 5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +estimator: glob(*)
