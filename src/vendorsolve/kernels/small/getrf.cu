// LU factorisation with partial pivoting. lu.cuh says who has what.
#include "small/lu.cuh"

struct Task { Sizes sizes; View<T> a, source; View<int> ipiv, info; i64 first_row; };

typedef Factoring Shared;

KERNEL(getrf) {
    Shared &shared = shared_as<Shared>();
    const int info = factor(shared, share, task.source, task.a, task.first_row, m, n, depth);
    shared.stage.flush(share, task.a, m, n);
    shared.ipiv.flush(share, task.ipiv, depth);
    report_info(task.sizes, share, task.info, info);
}
