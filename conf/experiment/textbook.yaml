# @package _global_
# The rule exactly as printed: linear, plain SGD, γ^t, no entropy bonus, no normalising.
defaults:
  - override /model: linear
  - override /optimizer: sgd

normalize: false
algo:
  discount_updates: true
  entropy: 0.0
  variance_scaled: false
