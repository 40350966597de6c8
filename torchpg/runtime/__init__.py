"""What an agent needs around the pure rule: buffers for its inputs, noise, kernels and read-outs."""
