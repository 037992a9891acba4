/* A frame is the host scratch of one run, with the descriptors that live in it. A program keeps
 * as many as it has had runs at once. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

struct vs_frames {
    pthread_mutex_t lock;
    vs_frame *first;
};

static vs_strand strand_of(const vs_program *program, const vs_frame *frame, int64_t number) {
    vs_strand strand = {.program = program};
    strand.bases[VS_BASE_HOST] = (uintptr_t)(frame->host + number * program->host_bytes);
    return strand;
}

static void destroy(const vs_program *program, vs_frame *frame) {
    for (int64_t number = 0; number < program->strands; number++) {
        vs_strand strand = strand_of(program, frame, number);
        /* One group at a time: a failure to free one descriptor must not leak the next. */
        const vs_step *end = program->teardown + program->teardown_count;
        for (const vs_step *step = program->teardown; step < end; step += 1 + step->length) vs_walk(&strand, step, 1);
    }
    if (program->pins_host) vs_relaxed_hook(program->pool, program->pool->hooks.free_pinned, (uintptr_t)frame->host, 0);
    else free(frame->host);
    free(frame);
}

static char *allocate_zeros(const vs_program *program) {
    const size_t size = (size_t)program->strands * (size_t)program->host_bytes;
    if (!program->pins_host) return calloc(1, size);
    char *pinned;
    int status = vs_relaxed_hook(program->pool, program->pool->hooks.allocate_pinned, (uintptr_t)&pinned, size);
    return status ? NULL : memset(pinned, 0, size);
}

static int create(const vs_program *program, vs_frame **made) {
    vs_frame *frame = calloc(1, sizeof *frame);
    if (!frame || !(frame->host = allocate_zeros(program))) {
        free(frame);
        return VS_NO_HOST_MEMORY;
    }
    for (int64_t number = 0; number < program->strands; number++) {
        vs_strand strand = strand_of(program, frame, number);
        int status = vs_walk(&strand, program->setup, program->setup_count);
        if (status) {
            vs_failure report = vs_last_failure();
            destroy(program, frame);
            return vs_fail(status, report.culprit, report.detail);
        }
    }
    *made = frame;
    return VS_OK;
}

static int is_pinned(const vs_program *program, const vs_frame *frame) { return vs_capture_lives(program->pool, frame->capture); }

int vs_lease_frame(vs_program *program, uint64_t capture, vs_frame **leased) {
    vs_frames *frames = program->frames;
    int status = VS_OK;
    pthread_mutex_lock(&frames->lock);
    vs_frame *frame = frames->first;
    while (frame && (frame->leased || (is_pinned(program, frame) && frame->capture != capture))) frame = frame->next;
    if (!frame && !(status = create(program, &frame))) {
        frame->next = frames->first;
        frames->first = frame;
    }
    if (!status) {
        frame->leased = 1;
        frame->capture = capture;
        *leased = frame;
    }
    pthread_mutex_unlock(&frames->lock);
    return status;
}

void vs_return_frame(vs_program *program, vs_frame *frame) {
    pthread_mutex_lock(&program->frames->lock);
    frame->leased = 0;
    pthread_mutex_unlock(&program->frames->lock);
}

int vs_program_open(vs_program *program) {
    if (!(program->frames = calloc(1, sizeof *program->frames))) return VS_NO_HOST_MEMORY;
    pthread_mutex_init(&program->frames->lock, NULL);
    /* Pinning takes milliseconds, and only plans that block the host ask for it, so it can wait for their first run. */
    if (!program->host_bytes || program->pins_host) return VS_OK;
    vs_frame *frame;
    int status = vs_lease_frame(program, 0, &frame);
    if (!status) vs_return_frame(program, frame);
    return status;
}

int vs_program_is_captured(vs_program *program) {
    if (!program->frames) return 0;
    for (vs_frame *frame = program->frames->first; frame; frame = frame->next)
        if (is_pinned(program, frame)) return 1;
    return 0;
}

void vs_program_close(vs_program *program) {
    if (!program->frames) return;
    for (vs_frame *frame = program->frames->first, *next; frame; frame = next) {
        next = frame->next;
        destroy(program, frame);
    }
    pthread_mutex_destroy(&program->frames->lock);
    free(program->frames);
    program->frames = NULL;
}
