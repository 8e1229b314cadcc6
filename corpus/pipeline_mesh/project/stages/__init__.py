"""Data and pipeline parallelism, written with shard_map."""
