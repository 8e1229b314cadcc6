"""Runs in the user's interpreter. Standard library and relative imports only."""
