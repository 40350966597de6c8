# @package _global_
objective: average
