# @package _global_
defaults:
  - override /algo: actor_critic
