# @package _global_
# Degris, Pilarski and Sutton (2012): the tile-coded pendulum, 50 episodes of 5,000 steps.
defaults:
  - override /model: tiles
  - override /optimizer: sgd

env: torchpg/SwingUp-v0
max_episode_steps: 5000
episodes: 50
num_seeds: 30
log_every: 5000
normalize: false
average_rate: 0.01
model:
  wrap: [0]
policy:
  initial_std: 0.3
optimizer:
  critic_lr: 0.009090909090909092 # 0.1/11

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +variant: actor_critic,natural
      algo.lam: 0,0.5
