/* Runs a plan from C, with no Python. `vendorsolve.get_include()` is this file's folder.
 * There is nothing to link: `plan.c_entry` gives the function's address and the plan's. */
#ifndef VENDORSOLVE_H
#define VENDORSOLVE_H

#ifdef __cplusplus
extern "C" {
#endif

enum vendorsolve_status {
    VENDORSOLVE_OK = 0,
    VENDORSOLVE_BAD_BUFFER = 1,     /* one is null, misaligned or overlaps another; nothing was enqueued */
    VENDORSOLVE_ROUTINE_FAILED = 2, /* a vendor's routine, or the check of an RNN's lengths */
    VENDORSOLVE_POOL_EXHAUSTED = 3, /* no handle fits in the device's memory_limit */
    VENDORSOLVE_NO_HOST_MEMORY = 4,
    VENDORSOLVE_NOT_CAPTURABLE = 5, /* the stream is being captured, and the plan blocks the host */
    VENDORSOLVE_TOO_WIDE = 6        /* the stream's green context has too few multiprocessors; nothing was enqueued */
};

/* A null stream is the plan's bound one, if it has one. This is the default stream in any case. */
#define VENDORSOLVE_DEFAULT_STREAM ((void *)1)

/* `buffers` has one address for each of `plan.buffers`, in order; an unused one may be null. `workspace` has
 * `plan.workspace_bytes`. Returns a vendorsolve_status. Any thread may call it, while the Python plan lives. */
typedef int (*vendorsolve_run)(const void *plan, void *const *buffers, void *workspace, void *stream);

/* The two fields of `plan.c_entry`. */
typedef struct {
    vendorsolve_run function;
    const void *plan;
} vendorsolve_entry;

#ifdef __cplusplus
}
#endif
#endif
