/* Tracks what a frame's descriptors were last given, so that a run sets only those that changed. It runs on the
 * host for any device. A `memo` is zeroed host scratch: a word that says whether it holds, and then the values. */
#pragma once
#include <stdint.h>

/* Each returns 1 if the descriptors must be set, after which `settle` says that they were. */
int32_t vs_host_take_address(int64_t *memo, const void *address);
/* Null means that all are `longest`. Returns -1 unless all lie in 1...longest. `kinds` gets "all longest", "not all". */
int32_t vs_host_take_lengths(int64_t *memo, const int32_t *lengths, int64_t count, int32_t longest, int32_t *kinds);
void vs_host_settle(int64_t *memo);
