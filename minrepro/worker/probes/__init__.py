"""Each probe watches one aspect of a run and emits events."""
