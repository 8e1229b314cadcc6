"""Turn a run into a signature; a file per kind of failure."""
