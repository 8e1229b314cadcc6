"""A very small neural network library: modules ask for their parameters by name."""
