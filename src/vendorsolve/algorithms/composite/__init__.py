"""Algorithms that are made of other problems and of helper loops, and so serve every device."""
