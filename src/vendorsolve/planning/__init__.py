"""What algorithms are written with: problems, views of their operands, the recorder of steps, and wrappers."""
