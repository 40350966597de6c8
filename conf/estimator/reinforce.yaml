# @package _global_
defaults:
  - override /algo: reinforce
  - override /critic: none

algo:
  window: 100
