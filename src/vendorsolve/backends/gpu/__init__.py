"""What GPUs of any vendor share: helper kernels, the own small-matrix kernels, and ranking by timings."""
