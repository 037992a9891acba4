/* The XLA FFI handler. A call's attributes describe a problem without its batch, which the shard's shape gives.
 * Python plans it once for each batch and device; later runs find the plan here, and never take the GIL. */
#include "handler.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "xla.h"

enum { BUCKETS = 256 };
enum { BATCH_DIMS, PROBLEM };  /* XLA sorts attributes by name */

typedef struct {
    int64_t platform, ordinal, batch, is_lean;
} where;

typedef struct known {
    struct known *next;
    where place;
    vs_xla_entry entry;
    int64_t runs, last_used;  /* in progress; by the table's count of uses */
    size_t length;
    char problem[];
} known;

static vs_xla_planner python;
static known *table[BUCKETS];
static int64_t entries, uses;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;  /* never held while Python is called */

void vs_xla_set_planner(vs_xla_planner planner) { python = planner; }

/* A function of XLA's takes a structure, and returns an error or null. */
static void *ask(void *function, void *arguments) { return ((void *(*)(void *))function)(arguments); }

static void *failure(const XLA_FFI_Api *api, const char *message) {
    XLA_FFI_Error_Create_Args arguments = {
        .struct_size = XLA_FFI_Error_Create_Args_STRUCT_SIZE, .message = (void *)message, .errc = XLA_FFI_Error_Code_INTERNAL};
    return ask(api->XLA_FFI_Error_Create, &arguments);
}

static int answer_metadata(const XLA_FFI_CallFrame *frame, int is_one_launch) {
    const XLA_FFI_Metadata_Extension *extension = frame->extension_start;
    if (!extension || extension->extension_base_type != XLA_FFI_Extension_Metadata) return 0;
    XLA_FFI_Metadata *metadata = extension->metadata;
    metadata->api_version_struct_size = XLA_FFI_Api_Version_STRUCT_SIZE;
    metadata->api_version_extension_start = NULL;
    metadata->api_version_major_version = XLA_FFI_API_MAJOR;
    /* XLA refuses a handler that declares a version newer than its own, and may refuse one over a year old. */
    const int running = ((const XLA_FFI_Api *)frame->api)->api_version_minor_version;
    metadata->api_version_minor_version = running < XLA_FFI_API_MINOR ? running : XLA_FFI_API_MINOR;
    metadata->traits = is_one_launch ? XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE : 0;
    return 1;
}

static const XLA_FFI_Buffer *buffer_at(const XLA_FFI_CallFrame *frame, int64_t slot) {
    XLA_FFI_Buffer *const *operands = frame->args_args, *const *results = frame->rets_rets;
    return slot < frame->args_size ? operands[slot] : results[slot - frame->args_size];
}

static const void *attribute(const XLA_FFI_CallFrame *frame, int position) {
    return ((void *const *)frame->attrs_attrs)[position];
}

static int64_t local_batch(const XLA_FFI_CallFrame *frame) {
    const int64_t dimensions = *(const int64_t *)((const XLA_FFI_Scalar *)attribute(frame, BATCH_DIMS))->value;
    const int64_t *lengths = buffer_at(frame, 0)->dims;
    int64_t batch = 1;
    for (int64_t axis = 0; axis < dimensions; axis++) batch *= lengths[axis];
    return batch;
}

/* Unlinks the idle entry that was used longest ago, if the table is too full. It needs the lock. */
static known *evict(void) {
    if (entries <= python.most_entries) return NULL;
    known **oldest = NULL;
    for (int bucket = 0; bucket < BUCKETS; bucket++)
        for (known **link = table + bucket; *link; link = &(*link)->next)
            if (!(*link)->runs && (!oldest || (*link)->last_used < (*oldest)->last_used)) oldest = link;
    known *evicted = oldest ? *oldest : NULL;
    if (evicted) *oldest = evicted->next, entries--;
    return evicted;
}

/* The entry stays until it is given back. */
static const char *lease(const char *problem, size_t length, where place, known **leased) {
    uint64_t hash = (uint64_t)place.batch;
    for (size_t i = 0; i < length; i++) hash = hash * 31 + (unsigned char)problem[i];
    known **bucket = table + hash % BUCKETS;
    pthread_mutex_lock(&table_lock);
    known *found = *bucket;
    while (found && (found->length != length || memcmp(&found->place, &place, sizeof place) || memcmp(found->problem, problem, length)))
        found = found->next;
    if (found) found->runs++;
    pthread_mutex_unlock(&table_lock);
    if (!found) {
        /* Two threads may both get here, and either entry serves. */
        if (!(found = calloc(1, sizeof *found + length))) return "out of host memory";
        const char *error = python.plan(problem, length, (int)place.platform, (int)place.ordinal, place.batch, (int)place.is_lean, &found->entry);
        if (error) return free(found), error;
        found->place = place, found->length = length, found->runs = 1;
        memcpy(found->problem, problem, length);
        pthread_mutex_lock(&table_lock);
        found->next = *bucket, *bucket = found, entries++;
        pthread_mutex_unlock(&table_lock);
    }
    *leased = found;
    return NULL;
}

static void give_back(known *leased) {
    pthread_mutex_lock(&table_lock);
    leased->runs--, leased->last_used = ++uses;
    for (known *evicted; (evicted = evict());) {
        pthread_mutex_unlock(&table_lock);
        python.forget(evicted->entry.ticket);
        free(evicted);
        pthread_mutex_lock(&table_lock);
    }
    pthread_mutex_unlock(&table_lock);
}

static void *run(const XLA_FFI_CallFrame *frame, const vs_xla_entry *entry, void *workspace, void *stream) {
    void *buffers[VS_MAX_BUFFERS];
    for (int64_t i = 0; i < entry->buffer_count; i++)
        buffers[i] = entry->slots[i] < 0 ? NULL : buffer_at(frame, entry->slots[i])->data;
    if (entry->is_timed) python.clock(entry->ticket, stream, 0);
    const int status = vs_run(entry->plan, buffers, workspace, stream);
    if (entry->is_timed) python.clock(entry->ticket, stream, 1);
    return status ? failure(frame->api, python.explain(status)) : NULL;
}

static void *run_on_host(const XLA_FFI_CallFrame *frame, const vs_xla_entry *entry) {
    void *workspace = malloc(entry->workspace_bytes + 1);
    void *error = workspace ? run(frame, entry, workspace, NULL) : failure(frame->api, "out of host memory");
    free(workspace);
    return error;
}

/* The workspace is XLA's, whose allocator is ordered by the stream, so it can go back once the work is enqueued. */
static void *run_on_gpu(const XLA_FFI_CallFrame *frame, const vs_xla_entry *entry, int *lacks_memory) {
    const XLA_FFI_Api *api = frame->api;
    XLA_FFI_Stream_Get_Args queue = {.struct_size = XLA_FFI_Stream_Get_Args_STRUCT_SIZE, .ctx = frame->ctx};
    void *error = ask(api->XLA_FFI_Stream_Get, &queue);
    if (error || !entry->workspace_bytes) return error ? error : run(frame, entry, NULL, queue.stream);

    XLA_FFI_DeviceMemory_Allocate_Args taken = {
        .struct_size = XLA_FFI_DeviceMemory_Allocate_Args_STRUCT_SIZE, .ctx = frame->ctx, .size = entry->workspace_bytes, .alignment = 1};
    if ((error = ask(api->XLA_FFI_DeviceMemory_Allocate, &taken))) return *lacks_memory = 1, error;
    error = run(frame, entry, taken.data, queue.stream);
    XLA_FFI_DeviceMemory_Free_Args freed = {
        .struct_size = XLA_FFI_DeviceMemory_Free_Args_STRUCT_SIZE, .ctx = frame->ctx, .size = taken.size, .data = taken.data};
    void *later = ask(api->XLA_FFI_DeviceMemory_Free, &freed);
    return error ? error : later;
}

/* XLA may record a call that `is_one_launch` in a graph, which would outlive a workspace. So it must need none. */
static void *plan_and_run(const XLA_FFI_CallFrame *frame, where place, int is_one_launch, int *lacks_memory) {
    const XLA_FFI_ByteSpan *problem = attribute(frame, PROBLEM);
    known *leased;
    const char *message = lease(problem->ptr, problem->len, place, &leased);
    if (message) return failure(frame->api, message);
    void *error;
    if (is_one_launch && leased->entry.workspace_bytes) error = failure(frame->api, "a single launch of vendorsolve needs a workspace");
    else error = place.platform == VS_XLA_CPU ? run_on_host(frame, &leased->entry) : run_on_gpu(frame, &leased->entry, lacks_memory);
    give_back(leased);
    return error;
}

static void *handle(const XLA_FFI_CallFrame *frame, int platform, int is_one_launch) {
    if (answer_metadata(frame, is_one_launch)) return NULL;
    const XLA_FFI_Api *api = frame->api;
    if (frame->attrs_size != 2) return failure(api, "a vendorsolve call has the attributes batch_dims and problem");
    XLA_FFI_DeviceOrdinal_Get_Args device = {.struct_size = XLA_FFI_DeviceOrdinal_Get_Args_STRUCT_SIZE, .ctx = frame->ctx};
    void *error = platform == VS_XLA_CPU ? NULL : ask(api->XLA_FFI_DeviceOrdinal_Get, &device);
    if (error) return error;

    where place = {platform, device.device_ordinal, local_batch(frame), 0};
    int lacks_memory = 0;
    error = plan_and_run(frame, place, is_one_launch, &lacks_memory);
    if (!lacks_memory) return error;
    XLA_FFI_Error_Destroy_Args dropped = {.struct_size = XLA_FFI_Error_Destroy_Args_STRUCT_SIZE, .error = error};
    ((void (*)(void *))api->XLA_FFI_Error_Destroy)(&dropped);
    place.is_lean = 1;
    return plan_and_run(frame, place, is_one_launch, &lacks_memory);
}

void *vs_xla_on_cpu(void *frame) { return handle(frame, VS_XLA_CPU, 0); }
void *vs_xla_on_cuda(void *frame) { return handle(frame, VS_XLA_CUDA, 0); }
void *vs_xla_on_hip(void *frame) { return handle(frame, VS_XLA_HIP, 0); }
void *vs_xla_launch_on_cuda(void *frame) { return handle(frame, VS_XLA_CUDA, 1); }
