"""What an agent needs around the pure rule: input buffers, noise, kernels and read-outs."""
