/* The calling thread's context, and the state of its stream. */
#include <stdatomic.h>

#include "internal.h"

enum { LAST_DEFAULT_STREAM = 2, DESCRIPTION_WORDS = 128 };  /* the null, the legacy and the thread's stream */

/* Whether the thread's context is a partition of the pool's device, such as a green context. */
static int is_in_partition(const vs_pool *pool) {
    uintptr_t partition = 0;
    int device = -1;
    if (vs_hook(pool->hooks.get_partition, 0, (uintptr_t)&partition, 0) || !partition) return 0;
    return !vs_hook(pool->hooks.get_device, (uintptr_t)&device, 0, 0) && device == pool->device;
}

/* `previous` is the context to go back to, or the pool's own if the thread has not moved. */
int vs_enter(const vs_pool *pool, uintptr_t *previous) { return vs_enter_for(pool, UINTPTR_MAX, previous); }

/* A default stream is its context's, so for one the thread stays in its partition. */
int vs_enter_for(const vs_pool *pool, uintptr_t stream, uintptr_t *previous) {
    *previous = 0;
    int status = vs_hook(pool->hooks.get_context, (uintptr_t)previous, 0, 0);
    if (*previous && *previous != pool->context && stream <= LAST_DEFAULT_STREAM && is_in_partition(pool)) *previous = pool->context;
    if (!status && *previous != pool->context) status = vs_hook(pool->hooks.push_context, 0, 0, 0);
    if (status) *previous = pool->context;
    return status;
}

int vs_leave(const vs_pool *pool, uintptr_t previous, int earlier) {
    uintptr_t popped;
    if (previous == pool->context) return earlier;
    return vs_cleanup_hook(earlier, pool->hooks.pop_context, (uintptr_t)&popped, previous);
}

/* Blocks that wait for each other need a multiprocessor each, and a partition's stream has only some. */
int vs_check_width(const vs_program *program, uintptr_t stream) {
    const vs_pool *pool = program->pool;
    uintptr_t partition = 0;
    int status = program->together > 1 ? vs_hook(pool->hooks.get_partition, stream, (uintptr_t)&partition, 0) : VS_OK;
    if (status || !partition) return status;
    _Alignas(16) uint32_t description[DESCRIPTION_WORDS] = {0};
    if ((status = vs_hook(pool->hooks.describe_partition, partition, (uintptr_t)description, 0))) return status;
    const int64_t count = description[(size_t)pool->multiprocessors_at / sizeof *description];
    return count < program->together ? vs_fail(VS_TOO_WIDE, program->together, count) : VS_OK;
}

int vs_find_queue(const vs_pool *pool, uintptr_t stream, vs_queue *queue) {
    static _Atomic uint64_t anonymous_captures;
    int capturing = 0;
    *queue = (vs_queue){stream, 0};
    int status = vs_hook(pool->hooks.is_capturing, stream, (uintptr_t)&capturing, 0);
    if (status || !capturing) return status;
    /* A driver that gives no id makes each run a capture of its own: safe, but it pins more. */
    uint64_t id = 0;
    if (pool->hooks.get_capture_id)
        status = vs_hook(pool->hooks.get_capture_id, stream, (uintptr_t)&capturing, (uintptr_t)&id);
    else
        id = anonymous_captures++;
    queue->capture = id + 1;
    return status ? status : vs_watch_capture(pool, *queue);
}
