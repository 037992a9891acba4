/* Factors many small matrices from C, by a plan that from_c.py made. */
#include <stddef.h>
#include <vendorsolve.h>

/* Runs a Cholesky plan for one n × n matrix on each of `count`, and returns the first status that is not 0. */
int factor_each(vendorsolve_run run, const void *plan, double *matrices, int *info, int n, int count, void *workspace) {
    for (int i = 0; i < count; i++) {
        void *buffers[] = {matrices + (size_t)i * n * n, info + i};
        int status = run(plan, buffers, workspace, NULL);
        if (status != VENDORSOLVE_OK) return status;
    }
    return VENDORSOLVE_OK;
}
