"""A mixture of experts for piecewise regression."""
