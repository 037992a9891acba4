"""What NVIDIA's and AMD's libraries both need: handles, descriptors, workspace queries, guards and checks."""
