/* XLA's way into the runner. cffi reads this file too, so it holds declarations only. */
#pragma once
#include "runner.h"

enum { VS_XLA_CPU, VS_XLA_CUDA, VS_XLA_HIP };

/* One plan, and where it finds its buffers: a slot counts the call's operands and then its results, or is -1. */
typedef struct {
    const vs_plan *plan;
    int64_t buffer_count, slots[VS_MAX_BUFFERS];
    uint64_t workspace_bytes;
    int64_t ticket;  /* under which Python keeps the plan alive */
    int64_t is_timed;
} vs_xla_entry;

/* Python's part. `plan` fills an entry for a problem's first run; with `is_lean`, by the least workspace. It and `explain`
 * return null, or else what went wrong. Beyond `most_entries`, `forget` gets the ticket of the one that has gone unused for longest. */
typedef const char *vs_xla_plan(const char *problem, size_t length, int platform, int ordinal, int64_t batch, int is_lean, vs_xla_entry *entry);
typedef const char *vs_xla_explain(int status);
typedef void vs_xla_forget(int64_t ticket);
/* Called before and after each run of an entry that `is_timed`. */
typedef void vs_xla_clock(int64_t ticket, void *stream, int has_run);
typedef struct {
    vs_xla_plan *plan;
    vs_xla_explain *explain;
    vs_xla_forget *forget;
    vs_xla_clock *clock;
    int64_t most_entries;
} vs_xla_planner;

void vs_xla_set_planner(vs_xla_planner planner);
void *vs_xla_on_cpu(void *frame);
void *vs_xla_on_cuda(void *frame);
void *vs_xla_on_hip(void *frame);
void *vs_xla_launch_on_cuda(void *frame);
