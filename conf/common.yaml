# Each command chooses and writes its own folder, so Hydra is asked to write nothing.
defaults:
  - _self_
  - override /hydra/job_logging: none

hydra:
  output_subdir: null
  # Hydra's own progress lines stay, and other libraries speak only to warn.
  hydra_logging:
    root:
      level: WARNING
    loggers:
      hydra:
        level: INFO
      hydra_plugins:
        level: INFO
  run:
    dir: .
  help:
    app_name: torchpg ${hydra.job.name}
    header: "usage: ${hydra.help.app_name} [key=value ...]\n"
    footer: "-m sweeps over comma-separated values, and --hydra-help lists Hydra's own flags."
