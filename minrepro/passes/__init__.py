"""A pass is a plain function from a launch and its trace to edits.

It runs nothing and holds no state. It yields its most promising edits first, and gives an edit the same name each time
that it proposes it, which is how the search knows what it has tried. An edit may be wrong: every candidate is run.
"""
