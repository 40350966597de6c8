# @package _global_
# Below γ = 0.8409, discounting prefers the loop that pays 0.2 a step to the one that pays 0.4.
defaults:
  - override /model: linear

env: torchpg/TwoLoops-v0
steps: 2e4
num_seeds: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +variant: average,short_sighted
