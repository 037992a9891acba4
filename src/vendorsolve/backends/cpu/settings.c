#include "settings.h"

int32_t vs_host_take_address(int64_t *memo, const void *address) {
    if (memo[1] != (intptr_t)address) memo[0] = 0;
    memo[1] = (intptr_t)address;
    return !memo[0];
}

int32_t vs_host_take_lengths(int64_t *memo, const int32_t *lengths, int64_t count, int32_t longest, int32_t *kinds) {
    int32_t *known = (int32_t *)(memo + 1), is_ragged = 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t length = lengths ? lengths[i] : longest;
        if (length < 1 || length > longest) return -1;
        if (known[i] != length) memo[0] = 0;
        known[i] = length;
        is_ragged |= length != longest;
    }
    kinds[0] = !is_ragged, kinds[1] = is_ragged;
    return !memo[0];
}

void vs_host_settle(int64_t *memo) { memo[0] = 1; }
