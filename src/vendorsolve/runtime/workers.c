/* Host threads for strands. They are kept between runs: starting one, and the first GPU call on it, cost
 * more than many a strand's work. There are never more than have been busy at once. */
#include <signal.h>
#include <stdlib.h>

#include "internal.h"

struct vs_worker {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    void (*job)(void *);  /* null when it has none */
    void *argument;
    vs_worker *next_idle;
};

static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static vs_worker *idle;

/* A forked child has none of the threads. */
static void forget_workers(void) {
    pthread_mutex_init(&idle_lock, NULL);
    idle = NULL;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

static void set_job(vs_worker *worker, void (*job)(void *), void *argument) {
    pthread_mutex_lock(&worker->lock);
    worker->job = job;
    worker->argument = argument;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
}

static void wait_until(vs_worker *worker, int has_job) {
    pthread_mutex_lock(&worker->lock);
    while ((worker->job != NULL) != has_job) pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}

static void *serve(void *argument) {
    vs_worker *worker = argument;
    sigset_t interruptions;  /* belong to the application's own threads */
    sigfillset(&interruptions);
    sigdelset(&interruptions, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &interruptions, NULL);
    for (;;) {
        wait_until(worker, 1);
        worker->job(worker->argument);
        set_job(worker, NULL, NULL);
    }
    return NULL;
}

static vs_worker *hire(void) {
    vs_worker *worker = calloc(1, sizeof *worker);
    if (!worker) return NULL;
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, worker)) {
        free(worker);
        return NULL;
    }
    pthread_detach(thread);
    return worker;
}

vs_worker *vs_start_job(void (*job)(void *), void *argument) {
    pthread_mutex_lock(&idle_lock);
    vs_worker *worker = idle;
    if (worker) idle = worker->next_idle;
    pthread_mutex_unlock(&idle_lock);
    if (worker || (worker = hire())) set_job(worker, job, argument);
    return worker;
}

void vs_finish_job(vs_worker *worker) {
    wait_until(worker, 0);
    pthread_mutex_lock(&idle_lock);
    worker->next_idle = idle;
    idle = worker;
    pthread_mutex_unlock(&idle_lock);
}
