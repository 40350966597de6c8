# @package _global_
objective: discounted
gamma: 0.7
