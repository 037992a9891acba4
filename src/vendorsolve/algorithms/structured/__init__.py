"""Banded, block-tridiagonal, indefinite and rank-revealing factorisations."""
