"""The numeric phases of the sparse direct solver."""
