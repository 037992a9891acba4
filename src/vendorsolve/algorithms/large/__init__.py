"""Algorithms for matrices that outgrow the chip."""
