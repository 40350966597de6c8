# @package _global_
# Sutton and Barto, example 10.2, by linear actor-critic with each critic.
defaults:
  - override /model: linear

env: torchpg/AccessControl-v0
steps: 1e6
num_seeds: 5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      critic: td,lstd
