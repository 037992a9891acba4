/* The calling thread's context, and the state of its stream. */
#include <stdatomic.h>

#include "internal.h"

/* `previous` is the context to go back to, or the pool's own if the thread has not moved. */
int vs_enter(const vs_pool *pool, uintptr_t *previous) {
    *previous = 0;
    int status = vs_hook(pool->hooks.get_context, (uintptr_t)previous, 0, 0);
    if (!status && *previous != pool->context) status = vs_hook(pool->hooks.push_context, 0, 0, 0);
    if (status) *previous = pool->context;
    return status;
}

int vs_leave(const vs_pool *pool, uintptr_t previous, int earlier) {
    uintptr_t popped;
    if (previous == pool->context) return earlier;
    return vs_cleanup_hook(earlier, pool->hooks.pop_context, (uintptr_t)&popped, previous);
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
