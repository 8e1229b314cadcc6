"""Flow matching on toy densities."""
