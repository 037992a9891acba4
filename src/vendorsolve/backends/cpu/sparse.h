/* The `cpu` backend's sparse loops: the twins of kernels/sparse/sparse.cu. Their tasks are in kernels/common/elements.cuh. */
#pragma once

void vs_host_accumulate(const void *task);
void vs_host_blend(const void *task);
void vs_host_compress(const void *task);
