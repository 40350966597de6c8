# @package _global_
# One set of defaults on twelve tasks. They were chosen on the first six, with other seeds.
steps: 1e6
num_seeds: 5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: >-
        CartPole-v1,Pendulum-v1,LunarLander-v3,HalfCheetah-v5,torchpg/Pendulum-v0,
        torchpg/AccessControl-v0,Acrobot-v1,Hopper-v5,Walker2d-v5,Ant-v5,torchpg/SwingUp-v0,
        torchpg/TwoLoops-v0
