"""AMD GPUs: rocSOLVER, rocBLAS, hipSPARSE, MIOpen and hipRTC."""
