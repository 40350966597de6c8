# @package _global_
# Sutton and Barto, figures 13.1 and 13.2: REINFORCE with and without a baseline, from p = 0.05.
defaults:
  - override /algo: reinforce
  - override /model: linear
  - override /optimizer: sgd

env: torchpg/ShortCorridor-v0
gamma: 1.0
normalize: false
policy:
  initial_probabilities: [0.95, 0.05]
episodes: 1000
num_seeds: 100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +variant: no_baseline,baseline
