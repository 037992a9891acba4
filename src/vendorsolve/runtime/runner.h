/* The runner walks a plan's steps. It knows no operation and no vendor.
 * cffi reads this file too, so it holds declarations only. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum {
    VS_MAX_BUFFERS = 24,
    VS_MAX_WORDS = 64,     /* arguments of one step */
    VS_MAX_STRANDS = 32,
    VS_HANDLE_KINDS = 5,
    VS_VARIABLES = 8,      /* the strand's number, the index of each nested repeat, and the batch count */
    VS_VARIABLE_BATCH = 7,
    VS_WORKSPACE_ALIGNMENT = 256,
    VS_DEFAULT_STREAM = 1  /* the null stream's other name, for a plan that has a stream bound */
};

/* What an argument is counted from. */
enum {
    VS_BASE_ZERO,
    VS_BASE_WORKSPACE,
    VS_BASE_HOST,          /* this strand's host scratch */
    VS_BASE_STREAM,        /* this strand's stream */
    VS_BASE_PACK,          /* the step's trailing arguments, as a structure of words */
    VS_BASE_PACK_LIST,     /* a list of one pointer to that structure, as a kernel launch takes */
    VS_BASE_HANDLE,        /* plus the handle's kind */
    VS_BASE_BUFFER = 11,   /* plus the buffer's position */
    VS_BASES = 35
};

enum { VS_STEP_CALL, VS_STEP_REPEAT, VS_STEP_UNLESS_ZERO };
enum { VS_FAILS_NEVER, VS_FAILS_NONZERO, VS_FAILS_NEGATIVE };

/* What a run returns. include/vendorsolve.h publishes all but the last, which only a run from Python can meet. */
enum { VS_OK, VS_BAD_BUFFER, VS_VENDOR_FAILED, VS_POOL_EXHAUSTED, VS_NO_HOST_MEMORY, VS_NOT_CAPTURABLE, VS_TOO_WIDE, VS_INTERRUPTED };

typedef union {
    int64_t integer;
    void *pointer;
    float float32;
    double float64;
} vs_word;

/* (base + offset + sum of variable * stride) >> shift; with `load`, that many bytes read at this host address. */
typedef struct {
    int64_t base, offset, shift, load;
    int64_t strides[VS_VARIABLES];
} vs_argument;

typedef struct {
    int64_t kind;
    const vs_argument *arguments;
    int64_t argument_count;
    /* A call. The arguments from `pack_start` on are packed. With `stores_result`, the last
     * argument is the host address of an int32 that takes the result. No two `exclusive` calls overlap. */
    int64_t thunk;
    uintptr_t function;
    int64_t routine, fails, pack_start, stores_result, exclusive;
    /* A group: the `length` steps that follow. A repeat's one argument is its count. */
    int64_t length, depth, strands, threaded, urgent, handles;
} vs_step;

/* The vendor's runtime, as steps whose buffers are the operands named here. Null means "nothing to do". */
typedef struct {
    const vs_step *get_context;        /* where to put it */
    const vs_step *push_context;
    const vs_step *pop_context;        /* where to put it, the one before it */
    const vs_step *get_device;         /* where to put the current context's, an int */
    const vs_step *get_partition;      /* stream, where to put its share of the card, or null if it has all */
    const vs_step *describe_partition; /* partition, where to put the description */
    const vs_step *is_capturing;       /* stream, where to put an int */
    const vs_step *get_capture_id;     /* stream, where to put an int, where to put the id */
    const vs_step *get_capture_graph;  /* stream, where to put an int, where to put the graph */
    const vs_step *create_token;       /* where to put it, an address, the function that gets that when the token dies */
    const vs_step *give_token;         /* graph, token: it dies with the last copy of the graph */
    const vs_step *swap_capture_mode;  /* an int to exchange with this thread's mode */
    const vs_step *create_event;       /* where to put it */
    const vs_step *destroy_event;      /* event */
    const vs_step *record_event;       /* event, stream */
    const vs_step *wait_event;         /* event, stream */
    const vs_step *query_event;        /* event; fails while it is pending */
    const vs_step *synchronize_event;  /* event */
    const vs_step *create_stream;      /* where to put it */
    const vs_step *create_urgent;      /* likewise, a stream whose blocks start before those of others; optional */
    const vs_step *destroy_stream;     /* stream */
    const vs_step *allocate_pinned;    /* where to put it, bytes */
    const vs_step *free_pinned;        /* address */
    const vs_step *count_threads;      /* where to put an int: the most host threads that a run may use now */
    const vs_step *begin_threads;      /* before strands start on host threads */
    const vs_step *end_threads;
} vs_hooks;

typedef struct {
    const vs_step *create;   /* where to put it */
    const vs_step *prepare;  /* handle; once, after `create` */
    const vs_step *destroy;  /* handle */
    const vs_step *attach;   /* handle, stream */
    int64_t bytes;           /* of device memory that one handle holds */
} vs_handle_kind;

typedef struct vs_pool_state vs_pool_state;
typedef struct vs_handle vs_handle;
typedef struct vs_frames vs_frames;

typedef struct {
    vs_hooks hooks;
    uintptr_t context;
    int relaxed_capture_mode;
    int device, multiprocessors_at;  /* as `get_device` names it; the offset of their count in a partition's description */
    vs_handle_kind kinds[VS_HANDLE_KINDS];
    int64_t max_bytes, max_handles;
    vs_pool_state *state;
} vs_pool;

/* What is checked of an address before a run. A buffer of no bytes is not checked. */
typedef struct {
    uint64_t bytes, member_bytes, alignment;  /* `bytes` for the program's batch, of which each member adds `member_bytes` */
    int written, gapless, optional;
} vs_buffer;

typedef struct {
    vs_pool *pool;
    const vs_step *steps, *setup, *teardown;  /* setup and teardown run once for each strand of a frame */
    int64_t step_count, setup_count, teardown_count;
    const vs_buffer *buffers;                 /* and then the workspace */
    int64_t buffer_count;
    int64_t batch;                            /* the largest that it serves */
    int64_t host_bytes, pins_host, strands, handles, capturable;
    int64_t together;                         /* the most blocks that must run at once */
    vs_frames *frames;
} vs_program;

typedef struct {
    vs_program *program;
    int64_t positions[VS_MAX_BUFFERS];  /* among the caller's buffers, or -1 where bound */
    uintptr_t bound[VS_MAX_BUFFERS];
    uintptr_t workspace, stream;        /* for a run that gives none */
    int64_t batch;
} vs_plan;

/* Why this thread's last run failed: a routine and its status, a buffer and one that it overlaps (else -1), or the
 * multiprocessors that it needs and those that its stream has. */
typedef struct {
    int64_t culprit, detail;
} vs_failure;

vs_word vs_call(int64_t thunk, uintptr_t function, const vs_word *words);

int vs_run(const vs_plan *plan, void *const *buffers, void *workspace, void *stream);
int vs_run_addresses(const vs_plan *plan, const uintptr_t *buffers, uintptr_t workspace, uintptr_t stream);
int vs_run_batch(const vs_plan *plan, int64_t batch, const uintptr_t *buffers, uintptr_t workspace, uintptr_t stream);
vs_failure vs_last_failure(void);

/* A long run from Python's main thread calls this between repeats, and stops unless it returns 0. */
typedef int vs_signal_check(void);
void vs_set_signal_check(vs_signal_check *check);

int vs_program_open(vs_program *program);
int vs_program_is_captured(vs_program *program);
void vs_program_close(vs_program *program);

int vs_pool_open(vs_pool *pool);
int vs_pool_warm(vs_pool *pool, int64_t handles, int64_t strands);
int vs_pool_borrow(vs_pool *pool, int64_t kind, uintptr_t stream, int enqueues, vs_handle **handle);
int vs_pool_return(vs_pool *pool, vs_handle *handle, uintptr_t stream, int enqueues);
uintptr_t vs_handle_address(const vs_handle *handle);
int64_t vs_pool_bytes(vs_pool *pool);
int vs_pool_trim(vs_pool *pool, int everything);
