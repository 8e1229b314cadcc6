"""Shrinks the corpus and judges the results. It imports nothing from minrepro, so that it shares no mistake with it."""
