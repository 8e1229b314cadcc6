"""Places where a worker can be started."""
