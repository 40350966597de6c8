# @package _global_
defaults:
  - override /critic: none

optimizer:
  actor_lr: 0.0001220703125 # 2⁻¹³
