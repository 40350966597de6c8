# One seed a job, on one core. A job that is pre-empted or runs out of time saves a checkpoint,
# is requeued, and goes on from there.
defaults:
  - submitit_slurm

name: torchpg
cpus_per_task: 1
mem_gb: 2
timeout_min: 240
max_num_timeout: 100
