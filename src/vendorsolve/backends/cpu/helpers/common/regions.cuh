// How the helper loops visit a region on the CPU: element by element, on one thread.
#pragma once

constexpr int PER_THREAD = 1;
#include "common/visits.cuh"

template <class Visit> INLINE void each_box(const Region &r, Visit visit) {
    constexpr int STRIP = 32;  // rows at a time, so that a transposing loop stays in the cache
    for (i64 b = 0; b < r.batch; b++)
        for (i64 top = 0; top < r.rows; top += STRIP)
            for (i64 j = 0; j < r.cols; j++) {
                const i64 end = smaller(smaller(top + STRIP, r.rows), j + r.highest + 1);
                for (i64 i = larger(top, j + r.lowest); i < end; i++) {
                    const Element element[] = {{b, i, j, true}};
                    visit(element);
                }
            }
}

#define assign_often assign

#define JOINED(dtype, name) vs_host_##dtype##_##name
#define EXPORTED(dtype, name) JOINED(dtype, name)
#define HELPER(name, Task)                                                   \
    INLINE void run(const Task t);                                           \
    extern "C" void EXPORTED(DTYPE, name)(const Task *task) { run(*task); }  \
    INLINE void run(const Task t)
