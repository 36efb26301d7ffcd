"""Formulas and assignments, as each modelling language has them."""
