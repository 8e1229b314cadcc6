"""The stages of a shrink, in order."""
