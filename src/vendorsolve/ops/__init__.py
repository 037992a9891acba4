"""The public planners: their arguments, buffers and contracts."""
