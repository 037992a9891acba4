/* XLA's way into the runner. cffi reads this file too, so it holds declarations only. */
#pragma once
#include "runner.h"

enum { VS_XLA_CPU, VS_XLA_CUDA, VS_XLA_HIP };

/* One plan, and where it finds its buffers: a slot counts the call's operands and then its results, or is -1. */
typedef struct {
    const vs_plan *plan;
    int64_t buffer_count, slots[VS_MAX_BUFFERS];
    uint64_t workspace_bytes;
} vs_xla_entry;

/* Python's part. `plan` fills an entry for a problem's first run. Each returns null, or else what went wrong. */
typedef const char *vs_xla_plan(const char *problem, size_t length, int platform, int ordinal, int64_t batch, vs_xla_entry *entry);
typedef const char *vs_xla_explain(int status);
typedef struct {
    vs_xla_plan *plan;
    vs_xla_explain *explain;
} vs_xla_planner;

void vs_xla_set_planner(vs_xla_planner planner);
void *vs_xla_on_cpu(void *frame);
void *vs_xla_on_cuda(void *frame);
void *vs_xla_on_hip(void *frame);
