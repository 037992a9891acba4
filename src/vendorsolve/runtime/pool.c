/* The bounded pool of a device's library handles.
 *
 * A handle has hidden device memory, so it must not serve two streams at once. Each carries an
 * event that marks the end of its last work, and the next stream waits for that event. A graph
 * replays without the pool's knowledge, so a captured handle is pinned while the graph lives. */
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"

struct vs_pool_state {
    pthread_mutex_t lock;
    pthread_cond_t returned;
    vs_handle *first;
    int64_t bytes, count;
    int owes_trim;  /* it is over its limit, and not just by the spare handles that a capture had to leave */
};

enum { GRAPH_END_MILLISECONDS = 200 };  /* the driver reports a destroyed graph a little later, from its own thread */

#define EACH_HANDLE(handle, pool) for (vs_handle *handle = (pool)->state->first; handle; handle = handle->next)
#define EACH_KIND(kind, kinds) for (int kind = 0; kind < VS_HANDLE_KINDS; kind++) if ((kinds) >> kind & 1)

/* Allocating, freeing and polling break any thread's capture, unless this thread's mode is relaxed. */
static int relax(const vs_pool *pool) {
    int mode = pool->relaxed_capture_mode;
    vs_hook(pool->hooks.swap_capture_mode, (uintptr_t)&mode, 0, 0);
    return mode;
}

static int unrelax(const vs_pool *pool, int mode, int earlier) {
    return vs_cleanup_hook(earlier, pool->hooks.swap_capture_mode, (uintptr_t)&mode, 0);
}

int vs_relaxed_hook(const vs_pool *pool, const vs_step *hook, uintptr_t first, uintptr_t second) {
    uintptr_t previous;
    int status = vs_enter(pool, &previous);
    if (status) return status;
    int mode = relax(pool);
    return vs_leave(pool, previous, unrelax(pool, mode, vs_hook(hook, first, second, 0)));
}

static int free_handle(const vs_pool *pool, vs_handle *handle, int status) {
    const vs_hooks *hooks = &pool->hooks;
    if (handle->pending && !handle->capture) status = vs_cleanup_hook(status, hooks->synchronize_event, handle->event, 0);
    if (handle->address) status = vs_cleanup_hook(status, pool->kinds[handle->kind].destroy, handle->address, 0);
    if (handle->event) status = vs_cleanup_hook(status, hooks->destroy_event, handle->event, 0);
    if (handle->side_stream) status = vs_cleanup_hook(status, hooks->destroy_stream, handle->side_stream, 0);
    if (handle->urgent_stream) status = vs_cleanup_hook(status, hooks->destroy_stream, handle->urgent_stream, 0);
    free(handle);
    return status;
}

static int remove_handle(vs_pool *pool, vs_handle *handle, int earlier) {
    vs_handle **link = &pool->state->first;
    while (*link != handle) link = &(*link)->next;
    *link = handle->next;
    pool->state->bytes -= pool->kinds[handle->kind].bytes;
    pool->state->count--;
    return free_handle(pool, handle, earlier);
}

static int create_handle(vs_pool *pool, int kind, vs_handle **added) {
    vs_handle *handle = calloc(1, sizeof *handle);
    if (!handle) return VS_NO_HOST_MEMORY;
    handle->kind = kind;
    uintptr_t address = 0;  /* a failed create may leave junk behind */
    int status = vs_hook(pool->kinds[kind].create, (uintptr_t)&address, 0, 0);
    if (!status) handle->address = address;
    if (!status) status = vs_hook(pool->kinds[kind].prepare, address, 0, 0);
    if (!status) status = vs_hook(pool->hooks.create_event, (uintptr_t)&handle->event, 0, 0);
    if (!status) status = vs_hook(pool->hooks.create_stream, (uintptr_t)&handle->side_stream, 0, 0);
    if (!status) status = vs_hook(pool->hooks.create_urgent, (uintptr_t)&handle->urgent_stream, 0, 0);
    if (status) return free_handle(pool, handle, status);
    handle->next = pool->state->first;
    pool->state->first = *added = handle;
    pool->state->bytes += pool->kinds[kind].bytes;
    pool->state->count++;
    return VS_OK;
}

/* In the pool's own context, which outlives a partition that the thread may be in. */
static int add_handle(vs_pool *pool, int kind, vs_handle **added) {
    uintptr_t previous;
    const int status = vs_enter(pool, &previous);
    return status ? status : vs_leave(pool, previous, create_handle(pool, kind, added));
}

static int has_room(const vs_pool *pool, int kind) {
    return pool->state->bytes + pool->kinds[kind].bytes <= pool->max_bytes && pool->state->count < pool->max_handles;
}

static int is_spare(const vs_handle *handle) { return !handle->leased && !handle->capture; }

static int has_room_but_for_spares(const vs_pool *pool, int kind) {
    int64_t bytes = pool->kinds[kind].bytes, count = 0;
    EACH_HANDLE(handle, pool) if (!is_spare(handle)) bytes += pool->kinds[handle->kind].bytes, count++;
    return bytes <= pool->max_bytes && count < pool->max_handles;
}

/* A graph ends only after its last replay has, so nothing is pending. Returns how many handles came free. */
static int unpin_ended(const vs_pool *pool) {
    int count = 0;
    EACH_HANDLE(handle, pool)
        if (handle->capture && !handle->leased && !vs_capture_lives(pool, handle->capture)) {
            handle->capture = handle->pending = 0;
            count++;
        }
    return count;
}

static int64_t count_unpinned(const vs_pool *pool, int kind) {
    int64_t count = 0;
    EACH_HANDLE(handle, pool) count += handle->kind == kind && !handle->capture;
    return count;
}

/* A handle whose work is ordered before this queue's anyway. */
static vs_handle *find_familiar(const vs_pool *pool, int kind, vs_queue queue) {
    EACH_HANDLE(handle, pool)
        if (handle->kind == kind && !handle->leased && handle->capture == queue.capture &&
            handle->last_stream == queue.stream)
            return handle;
    return NULL;
}

static vs_handle *find_idle(const vs_pool *pool, int kind) {
    EACH_HANDLE(handle, pool) {
        if (handle->kind != kind || !is_spare(handle)) continue;
        if (handle->pending && !vs_hook(pool->hooks.query_event, handle->event, 0, 0)) handle->pending = 0;
        if (!handle->pending) return handle;
    }
    return NULL;
}

/* A handle that another stream may still be using. A graph cannot wait for an event from outside it, so the host does. */
static int find_busy(const vs_pool *pool, int kind, vs_queue queue, vs_handle **found) {
    EACH_HANDLE(handle, pool)
        if (handle->kind == kind && !handle->leased && (!handle->capture || handle->capture == queue.capture)) {
            if (queue.capture && !handle->capture) {
                int status = vs_hook(pool->hooks.synchronize_event, handle->event, 0, 0);
                if (status) return status;
                handle->pending = 0;
            }
            *found = handle;
            break;
        }
    return VS_OK;
}

static int evict_for(vs_pool *pool, int kind) {
    int status = VS_OK;
    for (vs_handle *handle = pool->state->first, *next; handle && !has_room(pool, kind); handle = next) {
        next = handle->next;
        if (handle->kind != kind && is_spare(handle)) status = remove_handle(pool, handle, status);
    }
    return status;
}

/* The best handle for the caller's own strand. If the pool is full and all are taken, none, unless it `may_exceed`. */
static int find_any(vs_pool *pool, int kind, vs_queue queue, int may_exceed, vs_handle **found) {
    if ((*found = find_familiar(pool, kind, queue))) return VS_OK;
    unpin_ended(pool);
    int mode = relax(pool), status = VS_OK;
    *found = find_idle(pool, kind);
    if (!*found && (queue.capture || !has_room(pool, kind))) status = find_busy(pool, kind, queue, found);
    if (!*found && !status && !queue.capture) status = evict_for(pool, kind);
    if (!*found && !status) {
        /* Destroying a handle waits for the device, which a capture may not. So there the spare ones count as gone. */
        const int fits = queue.capture ? has_room_but_for_spares(pool, kind) : has_room(pool, kind);
        if (fits || may_exceed) status = add_handle(pool, kind, found);
        pool->state->owes_trim |= *found && !fits;
    }
    return unrelax(pool, mode, status);
}

/* Side strands never wait. They regrow the pool only to the plan's own width, and pin at most half of it. */
static vs_handle *find_for_side(vs_pool *pool, int kind, vs_queue queue, int64_t strands) {
    vs_handle *found = find_familiar(pool, kind, queue);
    if (found) return found;
    unpin_ended(pool);
    int64_t pinned = pool->kinds[kind].bytes;
    EACH_HANDLE(handle, pool) pinned += handle->capture ? pool->kinds[handle->kind].bytes : 0;
    if (queue.capture && 2 * pinned > pool->max_bytes) return NULL;
    int mode = relax(pool);
    found = find_idle(pool, kind);
    if (!found && !queue.capture && has_room(pool, kind) && count_unpinned(pool, kind) < strands)
        add_handle(pool, kind, &found);
    unrelax(pool, mode, VS_OK);
    return found;
}

static void hold(vs_handle *handle) {
    handle->leased = 1;
    handle->holder = pthread_self();
}

static void let_go(vs_handle **handles) {
    for (int kind = 0; kind < VS_HANDLE_KINDS; kind++) {
        if (handles[kind]) handles[kind]->leased = 0;
        handles[kind] = NULL;
    }
}

static void commit(vs_handle **handles, int64_t kinds, vs_queue queue) {
    EACH_KIND(kind, kinds) {
        handles[kind]->capture = queue.capture;
        handles[kind]->last_stream = queue.stream;
    }
}

static int is_any_leased(const vs_pool *pool, int by_this_thread) {
    EACH_HANDLE(handle, pool)
        if (handle->leased && !!pthread_equal(handle->holder, pthread_self()) == by_this_thread) return 1;
    return 0;
}

static int await_graph_end(vs_pool *pool, vs_queue queue) {
    int is_any_pinned = 0;
    EACH_HANDLE(handle, pool) is_any_pinned |= handle->capture && handle->capture != queue.capture;
    for (int waited = 0; is_any_pinned && waited < GRAPH_END_MILLISECONDS; waited++) {
        if (unpin_ended(pool)) return 1;
        usleep(1000);
    }
    return 0;
}

/* All of `kinds` or none, so that two runs never hold half each. Called with the lock held.
 * A thread that has borrowed a handle never waits, since those it waited for might be waiting for that one. It goes
 * over the limit instead, until it gives the handle back. A run with room for only some of its kinds goes over too. */
static int hold_all(vs_pool *pool, int64_t kinds, vs_queue queue, vs_handle **handles) {
    int may_exceed = is_any_leased(pool, 1);
    for (;;) {
        int status = VS_OK, complete = 1, has_some = 0;
        EACH_KIND(kind, kinds) {
            if (complete) status = find_any(pool, kind, queue, may_exceed, handles + kind);
            if (handles[kind]) hold(handles[kind]), has_some = 1;
            complete = handles[kind] && !status;
        }
        if (complete) return VS_OK;
        let_go(handles);
        if (status) return status;
        if (is_any_leased(pool, 0)) pthread_cond_wait(&pool->state->returned, &pool->state->lock);
        else if (await_graph_end(pool, queue)) continue;
        else if (has_some) may_exceed = 1;
        else return VS_POOL_EXHAUSTED;
    }
}

int vs_lease(vs_pool *pool, int64_t kinds, vs_queue queue, vs_handle **handles) {
    pthread_mutex_lock(&pool->state->lock);
    int status = hold_all(pool, kinds, queue, handles);
    if (!status) commit(handles, kinds, queue);
    pthread_mutex_unlock(&pool->state->lock);
    return status;
}

int vs_lease_side(vs_pool *pool, int64_t kinds, vs_queue queue, int64_t strands, vs_handle **handles) {
    int complete = 1;
    pthread_mutex_lock(&pool->state->lock);
    EACH_KIND(kind, kinds) {
        if (complete && (handles[kind] = find_for_side(pool, kind, queue, strands))) hold(handles[kind]);
        else complete = 0;
    }
    if (complete) commit(handles, kinds, queue);
    else let_go(handles);
    pthread_mutex_unlock(&pool->state->lock);
    return complete;
}

int vs_attach(const vs_pool *pool, vs_handle **handles, uintptr_t stream) {
    int status = VS_OK;
    for (int kind = 0; kind < VS_HANDLE_KINDS && !status; kind++) {
        if (!handles[kind]) continue;
        if (handles[kind]->pending) status = vs_hook(pool->hooks.wait_event, handles[kind]->event, stream, 0);
        if (!status) status = vs_hook(pool->kinds[kind].attach, handles[kind]->address, stream, 0);
    }
    return status;
}

static void give_back(vs_pool *pool, vs_handle **handles) {
    pthread_mutex_lock(&pool->state->lock);
    let_go(handles);
    pthread_cond_broadcast(&pool->state->returned);
    pthread_mutex_unlock(&pool->state->lock);
}

int vs_unlease(vs_pool *pool, vs_handle **handles, uintptr_t stream, int status) {
    for (int kind = 0; kind < VS_HANDLE_KINDS; kind++) {
        if (!handles[kind]) continue;
        status = vs_cleanup_hook(status, pool->hooks.record_event, handles[kind]->event, stream);
        handles[kind]->pending = 1;
    }
    give_back(pool, handles);
    return status;
}

int vs_pool_open(vs_pool *pool) {
    if (!(pool->state = calloc(1, sizeof *pool->state))) return VS_NO_HOST_MEMORY;
    pthread_mutex_init(&pool->state->lock, NULL);
    pthread_cond_init(&pool->state->returned, NULL);
    vs_forget_captures(pool);  /* those of an earlier pool at this address */
    return VS_OK;
}

/* Makes at plan time the handles that a run would otherwise make. Only the first strand's are a must. */
int vs_pool_warm(vs_pool *pool, int64_t kinds, int64_t strands) {
    uintptr_t previous;
    int status = vs_enter(pool, &previous);
    if (status) return status;
    int mode = relax(pool);
    pthread_mutex_lock(&pool->state->lock);
    unpin_ended(pool);
    for (int64_t strand = 0; strand < strands && !status; strand++)
        EACH_KIND(kind, kinds) {
            vs_handle *added;
            if (status || count_unpinned(pool, kind) > strand) continue;
            if (!strand) status = evict_for(pool, kind);
            if (!status && has_room(pool, kind)) status = add_handle(pool, kind, &added);
            if (status && strand) strands = status = 0;
        }
    pthread_mutex_unlock(&pool->state->lock);
    return vs_leave(pool, previous, unrelax(pool, mode, status));
}

/* Lends a handle to Python, in the device's context. One that `enqueues` nothing is put on its own side stream:
 * the caller may have destroyed the stream of its last run, and even a workspace query may read its handle's stream. */
int vs_pool_borrow(vs_pool *pool, int64_t kind, uintptr_t stream, int enqueues, vs_handle **handle) {
    vs_handle *handles[VS_HANDLE_KINDS] = {0};
    vs_queue queue = {stream, 0};
    int status = VS_OK;
    if (enqueues) {
        if (!(status = vs_find_queue(pool, stream, &queue))) status = vs_lease(pool, 1 << kind, queue, handles);
        if (!status) status = vs_attach(pool, handles, stream);
    } else {
        pthread_mutex_lock(&pool->state->lock);
        EACH_HANDLE(any, pool)
            if (any->kind == kind && !any->leased) handles[kind] = any;
        if (handles[kind]) hold(handles[kind]);
        else status = hold_all(pool, 1 << kind, queue, handles);
        pthread_mutex_unlock(&pool->state->lock);
        if (!status) status = vs_hook(pool->kinds[kind].attach, handles[kind]->address, handles[kind]->side_stream, 0);
    }
    if (status) give_back(pool, handles);
    *handle = handles[kind];
    return status;
}

int vs_pool_return(vs_pool *pool, vs_handle *handle, uintptr_t stream, int enqueues) {
    vs_handle *handles[VS_HANDLE_KINDS] = {0};
    handles[handle->kind] = handle;
    int status = VS_OK;
    if (enqueues) status = vs_unlease(pool, handles, stream, VS_OK);
    else give_back(pool, handles);
    pthread_mutex_lock(&pool->state->lock);
    const int owes_trim = pool->state->owes_trim;
    pthread_mutex_unlock(&pool->state->lock);
    return status || !owes_trim ? status : vs_pool_trim(pool, 0);
}

uintptr_t vs_handle_address(const vs_handle *handle) { return handle->address; }

int64_t vs_pool_bytes(vs_pool *pool) {
    pthread_mutex_lock(&pool->state->lock);
    int64_t bytes = pool->state->bytes;
    pthread_mutex_unlock(&pool->state->lock);
    return bytes;
}

/* Frees spare handles down to the limit; with `everything`, all that are not leased, the pinned too. */
int vs_pool_trim(vs_pool *pool, int everything) {
    uintptr_t previous;
    int status = vs_enter(pool, &previous);
    if (status) return status;
    int mode = relax(pool);
    pthread_mutex_lock(&pool->state->lock);
    unpin_ended(pool);
    for (vs_handle *handle = pool->state->first, *next; handle; handle = next) {
        next = handle->next;
        if (everything ? !handle->leased : is_spare(handle) && pool->state->bytes > pool->max_bytes)
            status = remove_handle(pool, handle, status);
    }
    pool->state->owes_trim = pool->state->bytes > pool->max_bytes;
    if (everything) vs_forget_captures(pool);
    pthread_cond_broadcast(&pool->state->returned);
    pthread_mutex_unlock(&pool->state->lock);
    return vs_leave(pool, previous, unrelax(pool, mode, status));
}
