"""Finds failing configurations."""
