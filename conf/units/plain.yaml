# @package _global_
wrappers: []
