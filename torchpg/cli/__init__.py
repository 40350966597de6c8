"""The command line: Hydra's schema, and the train, evaluate, compare and export programs."""
