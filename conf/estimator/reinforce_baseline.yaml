# @package _global_
defaults:
  - override /algo: reinforce

algo:
  window: 100
