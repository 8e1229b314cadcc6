"""Machine-learnt interatomic potentials."""
