/* The captures whose graphs may still be replayed, and so still need the handles and frames that they used.
 *
 * The driver tells of a graph's end through a token (a CUDA user object). Where it has none, a capture lives until
 * the pool is released. */
#include <stdatomic.h>
#include <stdlib.h>

#include "internal.h"

typedef struct record {
    struct record *next;
    const vs_pool *pool;
    uint64_t capture;
    int has_token, is_forgotten;
    _Atomic int has_ended;  /* set on a thread of the driver's, which must neither wait nor call the driver */
} record;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static record *first;

static void note_end(void *ended) { ((record *)ended)->has_ended = 1; }

/* Frees on its way the records that no token points to any longer. Called with the lock held. */
static record *find(const vs_pool *pool, uint64_t capture) {
    for (record **link = &first, *each; (each = *link);) {
        if (each->has_ended || (each->is_forgotten && !each->has_token)) {
            *link = each->next;
            free(each);
        } else if (each->pool == pool && each->capture == capture && !each->is_forgotten) return each;
        else link = &each->next;
    }
    return NULL;
}

/* A graph that cannot take a token is treated as one that never ends. */
static int attach_token(const vs_hooks *hooks, uintptr_t stream, record *watched) {
    uintptr_t graph = 0, token = 0;
    int capturing;
    if (vs_hook(hooks->get_capture_graph, stream, (uintptr_t)&capturing, (uintptr_t)&graph) || !graph) return 0;
    if (vs_hook(hooks->create_token, (uintptr_t)&token, (uintptr_t)watched, (uintptr_t)note_end)) return 0;
    return !vs_hook(hooks->give_token, graph, token, 0);
}

int vs_watch_capture(const vs_pool *pool, vs_queue queue) {
    pthread_mutex_lock(&lock);
    record *watched = find(pool, queue.capture);
    if (!watched && (watched = calloc(1, sizeof *watched))) {
        watched->next = first, watched->pool = pool, watched->capture = queue.capture;
        watched->has_token = attach_token(&pool->hooks, queue.stream, watched);
        first = watched;
    }
    pthread_mutex_unlock(&lock);
    return watched ? VS_OK : VS_NO_HOST_MEMORY;
}

int vs_capture_lives(const vs_pool *pool, uint64_t capture) {
    if (!capture) return 0;
    pthread_mutex_lock(&lock);
    const int lives = find(pool, capture) != NULL;
    pthread_mutex_unlock(&lock);
    return lives;
}

void vs_forget_captures(const vs_pool *pool) {
    pthread_mutex_lock(&lock);
    for (record *each = first; each; each = each->next) each->is_forgotten |= each->pool == pool;
    pthread_mutex_unlock(&lock);
}
