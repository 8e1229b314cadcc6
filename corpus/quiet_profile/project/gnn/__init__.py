"""Semi-supervised node classification."""
