# @package _global_
defaults:
  - override /algo: all_actions
