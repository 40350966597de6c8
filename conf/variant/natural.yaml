# @package _global_
# Without damping, the u of a tile that is seldom visited goes stale, and learning stalls.
defaults:
  - override /algo: natural

algo:
  advantage_lr: 0.009
  damping: 0.1
  variance_scaled: true
optimizer:
  actor_lr: 0.0015
