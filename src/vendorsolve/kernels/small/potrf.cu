// Cholesky factorisation of a lower triangle. cholesky.cuh says who has what.
#include "small/cholesky.cuh"

struct Task { Sizes sizes; View<T> a, source; View<int> info; i64 clean; };

typedef Factoring Shared;

KERNEL(potrf) {
    Shared &shared = shared_as<Shared>();
    const bool writes_above = task.clean || task.a.data != task.source.data;
    const int info = factor(shared, share, task.source, task.a, writes_above, task.clean, n);
    shared.stage.flush(share, task.a, n, n, up_to(writes_above ? N : 0));
    report_info(task.sizes, share, task.info, info);
}
