# @package _global_
# The default agent on MuJoCo, as in Elsayed et al., arXiv 2410.14606.
steps: 1e6
num_seeds: 5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: HalfCheetah-v5,Hopper-v5,Walker2d-v5,Ant-v5
