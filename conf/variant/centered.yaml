# @package _global_
objective: discounted
centering: true
