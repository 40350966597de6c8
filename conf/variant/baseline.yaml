# @package _global_
optimizer:
  actor_lr: 0.001953125 # 2⁻⁹
  critic_lr: 0.001953125
