/* What the runner's source files share, and Python does not see. */
#pragma once
#include <pthread.h>

#include "runner.h"

#pragma GCC visibility push(hidden)

struct vs_handle {
    vs_handle *next;
    int64_t kind;
    uintptr_t address, event, side_stream, urgent_stream;
    uintptr_t last_stream;  /* the caller's stream of its last run; a preference, since addresses are reused */
    uint64_t capture;       /* the capture that pins it, or 0 */
    int leased, pending;    /* pending: `event` marks work that may be in flight */
    pthread_t holder;
};

/* Where a run enqueues. */
typedef struct {
    uintptr_t stream;
    uint64_t capture;  /* 0 unless the stream is being captured */
} vs_queue;

/* One strand of a run: the caller's own, or a side strand. */
typedef struct {
    const vs_program *program;
    vs_queue queue;
    char *host;  /* the frame's scratch, of all strands */
    uintptr_t bases[VS_BASES];
    int64_t variables[VS_VARIABLES];
    vs_handle *handles[VS_HANDLE_KINDS];
    int64_t *next_signal_check;  /* a time, or null if this strand cannot be interrupted */
} vs_strand;

typedef struct vs_frame {
    struct vs_frame *next;
    char *host;
    int leased;
    uint64_t capture;  /* pins it while that capture's graph lives */
} vs_frame;

/* steps.c */
int vs_fail(int code, int64_t culprit, int64_t detail);
vs_word vs_evaluate(const vs_strand *strand, const vs_argument *argument);
int vs_walk(vs_strand *strand, const vs_step *steps, int64_t count);
int vs_hook(const vs_step *hook, uintptr_t first, uintptr_t second, uintptr_t third);
int vs_cleanup_hook(int earlier, const vs_step *hook, uintptr_t first, uintptr_t second);

/* strands.c */
int vs_repeat(vs_strand *strand, const vs_step *group);

/* frames.c */
int vs_lease_frame(vs_program *program, uint64_t capture, vs_frame **frame);
void vs_return_frame(vs_program *program, vs_frame *frame);

/* context.c */
int vs_enter(const vs_pool *pool, uintptr_t *previous);
int vs_enter_for(const vs_pool *pool, uintptr_t stream, uintptr_t *previous);
int vs_check_width(const vs_program *program, uintptr_t stream);
int vs_leave(const vs_pool *pool, uintptr_t previous, int earlier);
int vs_find_queue(const vs_pool *pool, uintptr_t stream, vs_queue *queue);

/* pool.c */
int vs_relaxed_hook(const vs_pool *pool, const vs_step *hook, uintptr_t first, uintptr_t second);
int vs_lease(vs_pool *pool, int64_t kinds, vs_queue queue, vs_handle **handles);
int vs_lease_side(vs_pool *pool, int64_t kinds, vs_queue queue, int64_t strands, vs_handle **handles);
int vs_attach(const vs_pool *pool, vs_handle **handles, uintptr_t stream);
int vs_unlease(vs_pool *pool, vs_handle **handles, uintptr_t stream, int earlier);

/* captures.c */
int vs_watch_capture(const vs_pool *pool, vs_queue queue);
int vs_capture_lives(const vs_pool *pool, uint64_t capture);
void vs_forget_captures(const vs_pool *pool);

/* signals.c */
int vs_check_signals(int64_t *next_check);

#pragma GCC visibility pop

/* workers.c. Starting gives null if no thread can be had. */
typedef struct vs_worker vs_worker;
vs_worker *vs_start_job(void (*job)(void *), void *argument);
void vs_finish_job(vs_worker *worker);
