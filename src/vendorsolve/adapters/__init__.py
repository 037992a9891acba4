"""What the front ends share: NumPy's conventions, and each array function, written once."""
