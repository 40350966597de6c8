# @package _global_
objective: discounted
