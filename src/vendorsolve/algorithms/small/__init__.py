"""Algorithms for matrices that fit on one multiprocessor, most of them one launch of a kernel."""
