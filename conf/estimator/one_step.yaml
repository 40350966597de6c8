# @package _global_
defaults:
  - override /algo: actor_critic

algo:
  lam: 0.0
