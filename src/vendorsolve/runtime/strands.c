/* Repeats a group of steps, over side streams and host threads where the plan asks for them.
 * Strand 0 has the caller's own handles and thread. Every strand is joined, whatever fails. */
#include <stdatomic.h>
#include <string.h>

#include "internal.h"

typedef struct {
    const vs_step *group;
    _Atomic int64_t next;
    _Atomic int failed;
} shared_work;

typedef struct {
    vs_strand strand;
    shared_work *work;
    vs_worker *worker;
    int status;
    vs_failure failure;
} side_strand;

static int64_t turns(const vs_strand *strand, const vs_step *group) { return vs_evaluate(strand, group->arguments).integer; }

static int run_one(vs_strand *strand, const vs_step *group, int64_t index) {
    if (strand->next_signal_check && vs_check_signals(strand->next_signal_check)) return VS_INTERRUPTED;
    strand->variables[group->depth] = index;
    return vs_walk(strand, group + 1, group->length);
}

static int take_turns(vs_strand *strand, shared_work *work) {
    for (int64_t index, end = turns(strand, work->group); !work->failed && (index = work->next++) < end;) {
        int status = run_one(strand, work->group, index);
        if (status) {
            work->failed = 1;
            return status;
        }
    }
    return VS_OK;
}

static void work_on_thread(void *argument) {
    side_strand *side = argument;
    const vs_pool *pool = side->strand.program->pool;
    uintptr_t previous;
    int status = vs_enter(pool, &previous);
    if (!status) status = take_turns(&side->strand, side->work);
    side->status = vs_leave(pool, previous, status);
    side->failure = vs_last_failure();
}

static int run_on_threads(vs_strand *strand, const vs_step *group, side_strand *sides, int count) {
    const vs_hooks *hooks = &strand->program->pool->hooks;
    shared_work work = {.group = group};
    int status = vs_hook(hooks->begin_threads, 0, 0, 0);
    if (status) return status;
    for (side_strand *side = sides; side < sides + count; side++) {
        side->work = &work;
        side->strand.next_signal_check = NULL;
        /* A thread that cannot start leaves its share to the others. */
        side->worker = vs_start_job(work_on_thread, side);
    }
    status = take_turns(strand, &work);
    for (side_strand *side = sides; side < sides + count; side++) {
        if (!side->worker) continue;
        vs_finish_job(side->worker);
        if (!status && side->status) status = vs_fail(side->status, side->failure.culprit, side->failure.detail);
    }
    return vs_cleanup_hook(status, hooks->end_threads, 0, 0);
}

static int run_in_rotation(vs_strand *strand, const vs_step *group, side_strand *sides, int count) {
    int status = VS_OK;
    for (int64_t index = 0, end = turns(strand, group); index < end && !status; index++) {
        int64_t number = index % (count + 1);
        status = run_one(number ? &sides[number - 1].strand : strand, group, index);
    }
    return status;
}

static vs_handle *first_handle(const vs_strand *strand) {
    int kind = 0;
    while (!strand->handles[kind]) kind++;
    return strand->handles[kind];
}

/* Makes a copy of the caller's strand with handles, a stream and host scratch of its own, if the pool has them free. */
static int open_side(const vs_strand *strand, const vs_step *group, int number, vs_strand *side) {
    const vs_program *program = strand->program;
    *side = *strand;
    memset(side->handles, 0, sizeof side->handles);
    if (!vs_lease_side(program->pool, group->handles, strand->queue, group->strands, side->handles)) return 0;
    for (int kind = 0; kind < VS_HANDLE_KINDS; kind++)
        if (side->handles[kind]) side->bases[VS_BASE_HANDLE + kind] = side->handles[kind]->address;
    side->bases[VS_BASE_STREAM] = side->queue.stream = first_handle(side)->side_stream;
    side->bases[VS_BASE_HOST] = (uintptr_t)strand->host + (uintptr_t)(number * program->host_bytes);
    side->variables[0] = number;
    return 1;
}

static int fork_and_join(vs_strand *strand, const vs_step *group, side_strand *sides, int count) {
    vs_pool *pool = strand->program->pool;
    const uintptr_t stream = strand->queue.stream, fork = first_handle(strand)->event;
    /* Strand 0 moves aside too: on the legacy default stream it would wait for the libraries' hidden streams. */
    vs_strand *first = &sides[count].strand;
    *first = *strand;
    const vs_handle *own = first_handle(strand);
    first->bases[VS_BASE_STREAM] = first->queue.stream = group->urgent && own->urgent_stream ? own->urgent_stream : own->side_stream;

    int status = vs_hook(pool->hooks.record_event, fork, stream, 0);
    for (side_strand *side = sides; side <= sides + count && !status; side++) {
        status = vs_hook(pool->hooks.wait_event, fork, side->strand.queue.stream, 0);
        if (!status) status = vs_attach(pool, side->strand.handles, side->strand.queue.stream);
    }
    /* A graph gains nothing from threads: it replays without the host. */
    int threaded = group->threaded && !strand->queue.capture;
    if (!status) status = (threaded ? run_on_threads : run_in_rotation)(first, group, sides, count);

    for (side_strand *side = sides; side <= sides + count; side++) {
        uintptr_t join = first_handle(&side->strand)->event;
        status = vs_cleanup_hook(status, pool->hooks.record_event, join, side->strand.queue.stream);
        status = vs_cleanup_hook(status, pool->hooks.wait_event, join, stream);
        if (&side->strand != first) status = vs_unlease(pool, side->strand.handles, side->strand.queue.stream, status);
    }
    return status ? status : vs_attach(pool, strand->handles, stream);
}

int vs_repeat(vs_strand *strand, const vs_step *group) {
    side_strand sides[VS_MAX_STRANDS];
    int count = 0, most = VS_MAX_STRANDS;
    if (group->threaded && group->strands > 1) vs_hook(strand->program->pool->hooks.count_threads, (uintptr_t)&most, 0, 0);
    while (count + 1 < group->strands && count + 1 < most && open_side(strand, group, count + 1, &sides[count].strand)) count++;
    return (count ? fork_and_join : run_in_rotation)(strand, group, sides, count);
}
