"""The learning rule, as pure functions of tensors. `learner.py` is the place to start reading."""
