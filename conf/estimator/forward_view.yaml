# @package _global_
defaults:
  - override /algo: forward_view
