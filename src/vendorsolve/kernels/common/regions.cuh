// How the helper loops visit a region of a batch of matrices.
//
// A block visits a box of 1024 elements, 2^log_rows × 2^log_cols × as many matrices as then fit. A thread has
// four of them, and loads all four before it stores one. Threads do not synchronise.
#pragma once

constexpr int THREADS = 256, BOX_LOG = 10, PER_THREAD = (1 << BOX_LOG) / THREADS;
#include "common/visits.cuh"

template <class Visit> INLINE void each_box(const Region &r, Visit visit) {
    const int log_rows = r.log_rows, log_cols = r.log_cols, log_batch = BOX_LOG - log_rows - log_cols;
    // 32 lanes take 8 rows of 4 columns, which uses whole memory sectors in either order.
    const bool in_patches = log_rows > 3 && log_cols >= 2;
    for (i64 z = blockIdx.z; z << log_batch < r.batch; z += gridDim.z)
        for (i64 y = blockIdx.y; y << log_cols < r.cols; y += gridDim.y) {
            Element elements[PER_THREAD];
            UNROLL for (int q = 0; q < PER_THREAD; q++) {
                int e = q * THREADS | threadIdx.x % THREADS, row = e, col = e >> log_rows;
                if (in_patches) {
                    row = (e & 7) | (e >> 5 << 3);
                    col = (e >> 3 & 3) | (col & ~3);
                }
                i64 b = (z << log_batch) + (e >> (log_rows + log_cols));
                i64 i = (i64(blockIdx.x) << log_rows) + (row & ((1 << log_rows) - 1));
                i64 j = (y << log_cols) + (col & ((1 << log_cols) - 1));
                elements[q] = {b, i, j, b < r.batch && i < r.rows && j < r.cols && r.lowest <= i - j && i - j <= r.highest};
            }
            visit(elements);
        }
}

// `assign`, for the loops that large matrices go through most. A square box that lies wholly in the region needs no
// tests, and a thread's elements share most of their addresses.
template <class Value> INLINE void assign_often(const Region &r, const View<T> &to, Value value) {
    constexpr int LOG = BOX_LOG / 2, SIDE = 1 << LOG;
    const i64 top = i64(blockIdx.x) * SIDE, left = blockIdx.y * SIDE;
    const bool is_only_box = r.log_rows == LOG && r.log_cols == LOG && gridDim.y * SIDE >= r.cols && gridDim.z >= r.batch;
    if (blockIdx.z >= r.batch) return;
    const bool is_in_band = r.lowest <= top - left - SIDE && top - left + SIDE <= r.highest;
    if (!is_only_box || !is_in_band || top + SIDE > r.rows || left + SIDE > r.cols) return assign(r, to, value);
    const int lane = threadIdx.x % 32, patch = threadIdx.x / 32;
    const i64 i = top + (patch % 4 * 8 + lane % 8), j = left + (patch / 4 * 4 + lane / 8);
    T values[PER_THREAD];
    UNROLL for (int q = 0; q < PER_THREAD; q++) values[q] = value(blockIdx.z, i, j + q * (SIDE / PER_THREAD));
    UNROLL for (int q = 0; q < PER_THREAD; q++) to(blockIdx.z, i, j + q * (SIDE / PER_THREAD)) = values[q];
}

#define HELPER(name, Task) extern "C" __global__ void __launch_bounds__(THREADS) vs_##name(const Task t)
