"""Energies are kept in electronvolts."""

ENERGY_UNITS = {"eV": 1.0, "meV": 1000.0, "kcal/mol": 23.0605, "kJ/mol": 96.4853, "hartree": 0.0367493}
SYMBOLS = ("Ar", "Kr", "Ne", "Xe")


def convert(energy, unit):
    return energy * ENERGY_UNITS[unit]


def format_energy(energy, unit):
    return f"{convert(energy, unit):.4g} {unit}"
