"""What the `vendorsolve` command does."""
