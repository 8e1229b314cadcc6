"""Keyword spotting with gated linear recurrences."""
