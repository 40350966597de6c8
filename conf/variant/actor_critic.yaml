# @package _global_
optimizer:
  actor_lr: 0.004545454545454546 # 0.05/11
