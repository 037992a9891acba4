"""Which steps carry out an operation on each kind of device, and when each algorithm wins."""
