"""The oracle, and the order in which edits are tried."""
