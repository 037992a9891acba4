"""rocBLAS and rocSOLVER, by SciPy's LAPACK."""

import ctypes
from functools import wraps

import numpy as np
from scipy.linalg import blas

from vendorsolve.raw import rocblas, rocsolver

from ..simulator.vendors import by_lapack, op, real
from .machine import demand, machine, store
from .runtime import on_stream

versions = {"rocblas": b"4.2.1.stand-in", "rocsolver": b"3.26.0.stand-in"}
squares = False  # whether gesvdj and gesdd go through AᴴA, as rocSOLVER's do

LOWER = {rocblas.rocblas_fill_lower: 1, rocblas.rocblas_fill_upper: 0}
LEFT = {rocblas.rocblas_side_left: True, rocblas.rocblas_side_right: False}
TRANS = {
    rocblas.rocblas_operation_none: 0,
    rocblas.rocblas_operation_transpose: 1,
    rocblas.rocblas_operation_conjugate_transpose: 2,
}
VECTORS = {rocsolver.rocblas_evect_original: True, rocsolver.rocblas_evect_none: False}


def create(handle):
    machine.create(handle, "rocblas", scalars_on_device=False, needed=None, workspace=None, owns_memory=True)


def destroy(handle):
    machine.destroy(handle, "rocblas")


def get_version_string(buf, len):
    library = next(owner for owner, name, _ in reversed(list(machine.log)) if name == "get_version_string")
    (ctypes.c_char * len).from_address(buf).value = versions[library]


def set_stream(handle, stream):
    machine.here(handle, "rocblas")
    on_stream(stream)


def set_pointer_mode(handle, pointer_mode):
    machine.here(handle, "rocblas").scalars_on_device = pointer_mode == rocblas.rocblas_pointer_mode_device


def set_workspace(handle, addr, size):
    state = machine.here(handle, "rocblas")
    demand(not (state.owns_memory and addr), "this would free the handle's own workspace in the middle of a run")
    state.workspace, state.owns_memory = (addr, size) if addr and size else None, False


def start_size_query(handle):
    state = machine.here(handle, "rocblas")
    demand(state.needed is None, "a query is under way")
    state.needed = 0


def stop_size_query(handle, size):
    state = machine.here(handle, "rocblas")
    demand(state.needed is not None, "no query is under way")
    store(size, state.needed)
    state.needed = None


def routine(compute):
    """Answers a size query, or else uses up the workspace that it would have asked for."""

    @wraps(compute)
    def checked(dtype, handle, **arguments):
        state, count = machine.here(handle, "rocblas"), arguments.get("batch_count", 1)
        demand(
            min(arguments.get(name, 0) for name in ("m", "n", "k", "nrhs", "batch_count")) >= 0, "a size is negative"
        )
        demand(count <= 65535, "a grid axis holds 65535 matrices")
        needed = 0 if "beta" in arguments else 8 * count * arguments["n"] + 300
        if state.needed is not None:
            state.needed = max(state.needed, needed)
            return rocblas.rocblas_status_size_increased if needed else rocblas.rocblas_status_size_unchanged
        if compute.__name__.startswith("syevj") and versions["rocsolver"] < b"3.27":
            demand(not state.workspace, "before ROCm 6.3, syevj can fail in the caller's workspace")
        else:
            demand(state.workspace and state.workspace[1] >= needed, "it would allocate")
            machine.scribble(*state.workspace)
        for name in arguments.keys() & {"alpha", "beta"}:
            is_real = compute.__name__.startswith("herk")
            arguments[name] = machine.scalar(state, arguments[name], real(dtype) if is_real else dtype)
        with np.errstate(all="ignore"):
            compute(dtype, **arguments)

    return checked


def matrices(address, dtype, rows, cols, ld, stride=0, count=1):
    demand(ld >= max(rows, 1), f"a leading dimension is {ld}, for {rows} rows")
    return machine.array(address, dtype, (count, rows, cols), (stride, 1, ld))


def vectors(address, dtype, length, stride=1, count=1):
    return machine.array(address, dtype, (count, length), (stride, 1))


def triangle(n, uplo):
    return np.tri(n, dtype=bool) if LOWER[uplo] else np.tri(n, dtype=bool).T


def each(*batches):
    return zip(*batches, strict=True)


def lu_routines(integer):
    def getrf(dtype, m, n, A, lda, strideA, ipiv, strideP, info, batch_count):
        factored, pivots = (
            matrices(A, dtype, m, n, lda, strideA, batch_count),
            vectors(ipiv, integer, min(m, n), strideP, batch_count),
        )
        for a, swaps, report in each(factored, pivots, vectors(info, integer, 1, 1, batch_count)):
            a[:], swaps[:], report[0] = by_lapack(dtype, "getrf")(a)
            swaps += 1

    def getrs(dtype, trans, n, nrhs, A, lda, strideA, ipiv, strideP, B, ldb, strideB, batch_count):
        factors, pivots = (
            matrices(A, dtype, n, n, lda, strideA, batch_count),
            vectors(ipiv, integer, n, strideP, batch_count),
        )
        demand(((pivots >= 1) & (pivots <= n)).all(), "a pivot is out of range")
        for a, swaps, b in each(factors, pivots, matrices(B, dtype, n, nrhs, ldb, strideB, batch_count)):
            b[:] = by_lapack(dtype, "getrs")(a, swaps - 1, b, TRANS[trans])[0]

    return routine(getrf), routine(getrs)


getrf_strided_batched, getrs_strided_batched = lu_routines(np.int32)
getrf_strided_batched_64, getrs_strided_batched_64 = lu_routines(np.int64)


@routine
def potrf_strided_batched(dtype, uplo, n, A, lda, strideA, info, batch_count):
    for a, report in each(
        matrices(A, dtype, n, n, lda, strideA, batch_count), vectors(info, np.int32, 1, 1, batch_count)
    ):
        a[:], report[0] = by_lapack(dtype, "potrf")(a, lower=LOWER[uplo], clean=False)


@routine
def potrs_strided_batched(dtype, uplo, n, nrhs, A, lda, strideA, B, ldb, strideB, batch_count):
    factors = matrices(A, dtype, n, n, lda, strideA, batch_count)
    for a, b in each(factors, matrices(B, dtype, n, nrhs, ldb, strideB, batch_count)):
        b[:] = by_lapack(dtype, "potrs")(a, b, lower=LOWER[uplo])[0]


@routine
def geqrf_strided_batched(dtype, m, n, A, lda, strideA, ipiv, strideP, batch_count):
    factored = matrices(A, dtype, m, n, lda, strideA, batch_count)
    for a, tau in each(factored, vectors(ipiv, dtype, min(m, n), strideP, batch_count)):
        a[:], tau[:], _, _ = by_lapack(dtype, "geqrf")(a)


# The real orgqr and ormqr change their reflectors for a while. These do so for good, so that it shows.
@routine
def orgqr(dtype, m, n, k, A, lda, ipiv):
    demand(k <= n <= m, "it needs k <= n <= m")
    [a], [tau] = matrices(A, dtype, m, n, lda), vectors(ipiv, dtype, k)
    a[:], tau[:] = by_lapack(dtype, "orgqr", "ungqr")(a, tau)[0], np.nan


@routine
def ormqr(dtype, side, trans, m, n, k, A, lda, ipiv, C, ldc):
    order, letter = m if LEFT[side] else n, "NTC"[TRANS[trans]]
    demand(k <= order and letter in ("NC" if dtype.kind == "c" else "NT"), "k or trans is wrong")
    [a], [tau], [c] = matrices(A, dtype, order, k, lda), vectors(ipiv, dtype, k), matrices(C, dtype, m, n, ldc)
    c[:] = by_lapack(dtype, "ormqr", "unmqr")("L" if LEFT[side] else "R", letter, a, tau, c, 64 * max(m, n))[0]
    a[:], tau[:] = np.nan, np.nan


@routine
def sytrd_strided_batched(dtype, uplo, n, A, lda, strideA, D, strideD, E, strideE, tau, strideP, batch_count):
    outputs = (D, real(dtype), n, strideD), (E, real(dtype), n - 1, strideE), (tau, dtype, n - 1, strideP)
    reduced = matrices(A, dtype, n, n, lda, strideA, batch_count)
    for a, d, e, factors in each(reduced, *(vectors(*output, batch_count) for output in outputs)):
        if n == 1:
            d[:] = a.real
        else:
            a[:], d[:], e[:], factors[:], _ = by_lapack(dtype, "sytrd", "hetrd")(a, lower=LOWER[uplo])


def eigenpairs(dtype, evect, uplo, n, A, lda, strideA, values, stride, info, batch_count):
    given, found = (
        matrices(A, dtype, n, n, lda, strideA, batch_count),
        vectors(values, real(dtype), n, stride, batch_count),
    )
    demand(np.isfinite(given[:, triangle(n, uplo)]).all(), "a matrix is not finite")
    for a, w, report in each(given, found, vectors(info, np.int32, 1, 1, batch_count)):
        w[:], v, report[0] = by_lapack(dtype, "syevd", "heevd")(a, lower=LOWER[uplo])
        a[:] = v if VECTORS[evect] else np.nan


def report_sweeps(dtype, abstol, residual, max_sweeps, n_sweeps, count):
    demand(max_sweeps > 0, "max_sweeps must be positive")
    vectors(residual, real(dtype), 1, 1, count)[:], vectors(n_sweeps, np.int32, 1, 1, count)[:] = 0, 1


@routine
def syevd_strided_batched(dtype, D, strideD, E, strideE, **common):
    vectors(E, real(dtype), common["n"], strideE, common["batch_count"])[:] = np.nan
    eigenpairs(dtype, values=D, stride=strideD, **common)


@routine
def syevj_strided_batched(dtype, esort, abstol, residual, max_sweeps, n_sweeps, W, strideW, **common):
    demand(esort == rocsolver.rocblas_esort_ascending, "the order would be unspecified")
    report_sweeps(dtype, abstol, residual, max_sweeps, n_sweeps, common["batch_count"])
    eigenpairs(dtype, values=W, stride=strideW, **common)


def through_the_normal_matrix(a):
    v = np.linalg.eigh(a.conj().T @ a)[1][:, ::-1]
    u, r = np.linalg.qr(a @ v)
    return u * np.sign(r.diagonal()), np.abs(r.diagonal()), v.conj().T, 0


def svd(
    dtype, is_squaring, left_svect, right_svect, m, n, A, lda, strideA, S, strideS, U, ldu, strideU, V, ldv, strideV,
    info, batch_count,
):  # fmt: skip
    k = min(m, n)
    columns, rows = (
        {rocsolver.rocblas_svect_all: side, rocsolver.rocblas_svect_singular: k, rocsolver.rocblas_svect_none: 0}[job]
        for job, side in ((left_svect, m), (right_svect, n))
    )
    given = matrices(A, dtype, m, n, lda, strideA, batch_count)
    demand(np.isfinite(given).all(), "a matrix is not finite")
    for a, s, u, vh, report in each(
        given, vectors(S, real(dtype), k, strideS, batch_count),
        matrices(U, dtype, m * bool(columns), columns, ldu, strideU, batch_count),
        matrices(V, dtype, rows, n, ldv, strideV, batch_count), vectors(info, np.int32, 1, 1, batch_count),
    ):  # fmt: skip
        left, s[:], right, report[0] = through_the_normal_matrix(a) if is_squaring else by_lapack(dtype, "gesvd")(a)
        u[:], vh[:], a[:] = left[: len(u), :columns], right[:rows], np.nan


@routine
def gesvd_strided_batched(dtype, E, strideE, fast_alg, **common):
    vectors(E, real(dtype), min(common["m"], common["n"]) - 1, strideE, common["batch_count"])[:] = np.nan
    svd(dtype, False, **common)


@routine
def gesvdj_strided_batched(dtype, abstol, residual, max_sweeps, n_sweeps, **common):
    report_sweeps(dtype, abstol, residual, max_sweeps, n_sweeps, common["batch_count"])
    svd(dtype, squares, **common)


@routine
def gesdd_strided_batched(dtype, **common):
    svd(dtype, squares, **common)


@routine
def trsm_strided_batched(dtype, side, uplo, transA, diag, m, n, alpha, A, lda, stride_a, B, ldb, stride_b, batch_count):
    order, solve = m if LEFT[side] else n, blas.get_blas_funcs("trsm", dtype=dtype)
    options = {"side": not LEFT[side], "lower": LOWER[uplo], "trans_a": TRANS[transA]}
    triangles = matrices(A, dtype, order, order, lda, stride_a, batch_count)
    for a, b in each(triangles, matrices(B, dtype, m, n, ldb, stride_b, batch_count)):
        b[:] = solve(alpha, a, b, **options, diag=diag == rocblas.rocblas_diagonal_unit) if alpha else 0


trsm_strided_batched_64 = trsm_strided_batched


def rank_k(dtype, conjugates, uplo, transA, n, k, alpha, A, lda, stride_A, beta, C, ldc, stride_C, batch_count):
    demand(dtype.kind != "c" or TRANS[transA] in (0, 1 + conjugates), "this transpose is not for complex matrices")
    a = matrices(A, dtype, *((k, n) if TRANS[transA] else (n, k)), lda, stride_A, batch_count)
    flipped, kept = (a.conj() if conjugates else a).swapaxes(1, 2), triangle(n, uplo)
    c = matrices(C, dtype, n, n, ldc, stride_C, batch_count)
    total = np.zeros_like(c) + (alpha * (flipped @ a if TRANS[transA] else a @ flipped) if alpha else 0)
    c[:, kept] = (total + (beta * c if beta else 0))[:, kept]
    if conjugates:
        c[:, np.eye(n, dtype=bool)] = c[:, np.eye(n, dtype=bool)].real


@routine
def syrk_strided_batched(dtype, **arguments):
    rank_k(dtype, False, **arguments)


@routine
def herk_strided_batched(dtype, **arguments):
    rank_k(dtype, True, **arguments)


@routine
def gemm_strided_batched(
    dtype, transA, transB, m, n, k, alpha, A, lda, stride_a, B, ldb, stride_b, beta, C, ldc, stride_c, batch_count
):
    a = matrices(A, dtype, *((k, m) if TRANS[transA] else (m, k)), lda, stride_a, batch_count)
    b = matrices(B, dtype, *((n, k) if TRANS[transB] else (k, n)), ldb, stride_b, batch_count)
    c = matrices(C, dtype, m, n, ldc, stride_c, batch_count)
    c[:] = (alpha * (op(a, TRANS[transA]) @ op(b, TRANS[transB])) if alpha else 0) + (beta * c if beta else 0)
