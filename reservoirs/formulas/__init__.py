"""Product formulas and their errors."""
