"""The host's work on a sparse pattern, in passes that return plain values. It knows no device."""
