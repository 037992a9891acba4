/* Lets Python's signal handlers run during a long run, so that Ctrl-C can end it. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "internal.h"

enum { MILLISECONDS_BETWEEN_CHECKS = 50 };  /* a check takes the GIL, which another thread may hold for 5 ms */

static vs_signal_check *python;

void vs_set_signal_check(vs_signal_check *check) { python = check; }

/* `next_check` starts at 0. */
int vs_check_signals(int64_t *next_check) {
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
    const int64_t now = clock.tv_sec * 1000 + clock.tv_nsec / 1000000, due = *next_check;
    if (now < due) return VS_OK;
    *next_check = now + MILLISECONDS_BETWEEN_CHECKS;
    /* Python handles signals on the main thread alone. */
    return due && python && syscall(SYS_gettid) == getpid() && python() ? VS_INTERRUPTED : VS_OK;
}
