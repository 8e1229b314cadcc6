"""Shrink a failing JAX or torch_xla training run to a short standalone script."""
