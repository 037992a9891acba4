"""Plans, and all that runs them. Nothing here knows an operation."""
