// On the CPU, one thread is the whole crew of a matrix.
#pragma once

struct Crew {
    static constexpr int rank = 0, size = 1, matrix = 0;

    void sync() {}
};

#define CREW_KERNEL(name, Task)                                  \
    INLINE void body_of_##name(const Task &, Crew &, Shared &);  \
    extern "C" void EXPORTED(DTYPE, name)(const Task *task) {    \
        Crew crew;                                               \
        Shared shared;                                           \
        body_of_##name(*task, crew, shared);                     \
    }                                                            \
    INLINE void body_of_##name(const Task &t, Crew &crew, Shared &shared)
