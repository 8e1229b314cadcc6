"""The exit statuses that belong to no class in errors.py."""

INTERNAL_ERROR = 70  # EX_SOFTWARE; Python's own 1 would read as "no such failure"
INTERRUPTED = 130
