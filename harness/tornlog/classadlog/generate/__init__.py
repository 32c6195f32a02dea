"""Generators of undamaged logs."""
