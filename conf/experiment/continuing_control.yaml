# @package _global_
# MuJoCo with no time limit and −10 on a fall: average reward against discounting.
continuing: true
termination_reward: -10
wrappers: # HalfCheetah falls when its torso passes the vertical. Hopper has fallen long before.
  - {_target_: torchpg.envs.EndOnTilt, index: 1, limit: 1.57}
steps: 1e6
num_seeds: 5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: HalfCheetah-v5,Hopper-v5
      +variant: average,discounted,centered
