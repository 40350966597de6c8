# @package _global_
# Boyan (2002): the error of LSTD(λ) and TD(λ) against the number of samples.
defaults:
  - override /algo: prediction
  - override /model: linear

env: torchpg/BoyanChain-v0
gamma: 1.0
normalize: false
model:
  bias: false
optimizer:
  critic_lr: 0.03
steps: 5000
log_every: 50
num_seeds: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      critic: td,lstd
      algo.lam: 0,0.8
