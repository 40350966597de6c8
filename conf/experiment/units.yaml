# @package _global_
# The default agent when 100 is added to each reward, or rewards or observations are 1,000 times
# as large. Rewards are reported in the changed units.
steps: 1e5
num_seeds: 5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +units: glob(*)
