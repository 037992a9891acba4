"""The vendors' routines that solve each problem, with the workarounds that they need."""
