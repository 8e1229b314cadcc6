"""The data that everything else speaks in: launches, edits, runs and traces."""
