/* One run of a plan: check the addresses, lease what it needs, walk the steps, give all back. */
#include "internal.h"

/* `unused` is how many fewer members the run's batch has than the program's. */
static int overlap(const vs_buffer *a, uintptr_t at_a, const vs_buffer *b, uintptr_t at_b, uint64_t unused) {
    if (!b->bytes || !(a->written || b->written)) return 0;
    /* Blocks of one larger matrix interleave without touching, so with gaps only a shared start is certain. */
    if (!a->gapless || !b->gapless) return at_a == at_b;
    return at_a < at_b + b->bytes - unused * b->member_bytes && at_b < at_a + a->bytes - unused * a->member_bytes;
}

static int check_addresses(const vs_program *program, const uintptr_t *addresses, int64_t batch) {
    for (int64_t i = 0; i <= program->buffer_count; i++) {
        const vs_buffer *buffer = program->buffers + i;
        if (!buffer->bytes || (buffer->optional && !addresses[i])) continue;
        if (!addresses[i] || addresses[i] & (buffer->alignment - 1)) return vs_fail(VS_BAD_BUFFER, i, -1);
        for (int64_t j = 0; j < i; j++)
            if (addresses[j] && overlap(buffer, addresses[i], program->buffers + j, addresses[j], (uint64_t)(program->batch - batch)))
                return vs_fail(VS_BAD_BUFFER, i, j);
    }
    return VS_OK;
}

static int run_with_handles(vs_strand *strand) {
    const vs_program *program = strand->program;
    if (!program->handles) return vs_walk(strand, program->steps, program->step_count);
    int status = vs_lease(program->pool, program->handles, strand->queue, strand->handles);
    if (status) return status;
    for (int kind = 0; kind < VS_HANDLE_KINDS; kind++)
        if (strand->handles[kind]) strand->bases[VS_BASE_HANDLE + kind] = strand->handles[kind]->address;
    status = vs_attach(program->pool, strand->handles, strand->queue.stream);
    if (!status) status = vs_walk(strand, program->steps, program->step_count);
    return vs_unlease(program->pool, strand->handles, strand->queue.stream, status);
}

static int run_with_frame(vs_program *program, vs_strand *strand) {
    if (program->handles || program->host_bytes) {
        int status = vs_find_queue(program->pool, strand->queue.stream, &strand->queue);
        if (status) return status;
        if (strand->queue.capture && !program->capturable) return VS_NOT_CAPTURABLE;
    }
    if (!program->host_bytes) return run_with_handles(strand);
    vs_frame *frame;
    int status = vs_lease_frame(program, strand->queue.capture, &frame);
    if (status) return status;
    strand->host = frame->host;
    strand->bases[VS_BASE_HOST] = (uintptr_t)frame->host;
    status = run_with_handles(strand);
    vs_return_frame(program, frame);
    return status;
}

static int run(const vs_plan *plan, int64_t batch, const uintptr_t *buffers, uintptr_t workspace, uintptr_t stream, int is_from_python) {
    vs_program *program = plan->program;
    stream = stream ? stream : plan->stream;
    vs_strand strand = {.program = program, .queue = {stream == VS_DEFAULT_STREAM ? 0 : stream, 0}};
    uintptr_t addresses[VS_MAX_BUFFERS + 1];
    for (int64_t i = 0; i < program->buffer_count; i++)
        strand.bases[VS_BASE_BUFFER + i] = addresses[i] =
            plan->positions[i] < 0 ? plan->bound[i] : buffers[plan->positions[i]];
    addresses[program->buffer_count] = workspace = workspace ? workspace : plan->workspace;
    int status = check_addresses(program, addresses, batch);
    if (status || !program->step_count) return status;

    strand.bases[VS_BASE_WORKSPACE] = (workspace + VS_WORKSPACE_ALIGNMENT - 1) & -(uintptr_t)VS_WORKSPACE_ALIGNMENT;
    strand.variables[VS_VARIABLE_BATCH] = batch;
    strand.bases[VS_BASE_STREAM] = strand.queue.stream;
    int64_t next_signal_check = 0;
    if (is_from_python && !program->capturable) strand.next_signal_check = &next_signal_check;
    uintptr_t previous;
    status = vs_enter_for(program->pool, strand.queue.stream, &previous);
    if (!status) status = vs_check_width(program, strand.queue.stream);
    if (!status) status = run_with_frame(program, &strand);
    return vs_leave(program->pool, previous, status);
}

int vs_run_addresses(const vs_plan *plan, const uintptr_t *buffers, uintptr_t workspace, uintptr_t stream) {
    return run(plan, plan->batch, buffers, workspace, stream, 1);
}

int vs_run_batch(const vs_plan *plan, int64_t batch, const uintptr_t *buffers, uintptr_t workspace, uintptr_t stream) {
    return run(plan, batch, buffers, workspace, stream, 1);
}

int vs_run(const vs_plan *plan, void *const *buffers, void *workspace, void *stream) {
    return run(plan, plan->batch, (const uintptr_t *)buffers, (uintptr_t)workspace, (uintptr_t)stream, 0);
}
