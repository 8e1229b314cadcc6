"""Failing training projects, and the benchmark that shrinks them."""
