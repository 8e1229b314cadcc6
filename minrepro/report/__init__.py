"""What a shrink writes: the report, the issue, and redaction."""
