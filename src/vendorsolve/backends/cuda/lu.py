"""LU factorisation and its solve, by cuSOLVER and cuBLAS."""

from dataclasses import replace

from ...planning.algorithm import Algorithm, require
from ...planning.problems import Getrf, Getrs
from ...planning.recorder import packed
from ...planning.wrappers import chunked, counting_from_one
from ...raw import cublas, cusolver
from ...runtime.routines import INT_MAX
from ..gpu.calls import require_countable
from ..gpu.guards import guarded_getrf
from . import releases
from .blas import MOST_BATCHED_COLUMNS
from .recorder import TRANS, CudaRecorder


def getrf_blocked(p: Getrf, steps: CudaRecorder) -> None:
    with guarded_getrf(p, steps) as a, steps.each(replace(p, a=a)) as p:
        require_countable(a.span)
        steps.solver(
            cusolver.getrf, p.dtype, m=a.rows, n=a.cols, A=p.a.address, lda=a.ld, devIpiv=p.ipiv.address,
            devInfo=p.info.address,
        )  # fmt: skip


def getrf_blocked64(p: Getrf, steps: CudaRecorder) -> None:
    overflows = p.a.staged_span > INT_MAX and steps.device.version("cusolver") < releases.GETRF_COUNTS_IN_64_BITS
    require(
        not overflows,
        f"it spans {p.a.staged_span} elements; before CUDA 13.4 Update 1, Xgetrf overflows past {INT_MAX}",
    )
    with (
        guarded_getrf(p, steps) as a,
        steps.writing_wide(p.ipiv) as wide,
        steps.each(replace(p, a=a, ipiv=wide)) as one,
    ):
        steps.solver(
            cusolver.xgetrf, p.dtype, m=a.rows, n=a.cols, A=one.a.address, lda=a.ld, ipiv=one.ipiv.address,
            info=one.info.address,
        )  # fmt: skip


def getrf_batched(p: Getrf, steps: CudaRecorder) -> None:
    require(p.a.rows == p.a.cols, "it takes square matrices only")
    with (
        guarded_getrf(p, steps, mishandles_zero=True) as a,  # in cuBLAS 13.1, P L U is then not A
        steps.writing(p.ipiv, layout=packed) as ipiv,
        steps.writing(p.info, layout=packed) as info,
    ):
        require_countable(a.span)
        steps.blas(
            cublas.getrf_batched, p, {}, n=a.rows, A=steps.pointers(a), lda=a.ld, P=ipiv.address, info=info.address,
            batchSize=p.batch,
        )  # fmt: skip


def getrs_blocked(p: Getrs, steps: CudaRecorder) -> None:
    with steps.writing(p.b, p.source) as b, steps.each(replace(p, a=steps.reading(p.a), b=b)) as p:
        require_countable(p.a.span, b.span)
        steps.solver(
            cusolver.getrs, p.dtype, trans=TRANS[p.trans], n=b.rows, nrhs=b.cols, A=p.a.address, lda=p.a.ld,
            devIpiv=p.ipiv.address, B=p.b.address, ldb=b.ld, devInfo=steps.status(),
        )  # fmt: skip


def getrs_blocked64(p: Getrs, steps: CudaRecorder) -> None:
    wide = steps.widened(p.ipiv)
    with steps.writing(p.b, p.source) as b, steps.each(replace(p, a=steps.reading(p.a), ipiv=wide, b=b)) as p:
        steps.solver(
            cusolver.xgetrs, p.dtype, trans=TRANS[p.trans], n=b.rows, nrhs=b.cols, A=p.a.address, lda=p.a.ld,
            ipiv=p.ipiv.address, B=p.b.address, ldb=b.ld, info=steps.status(),
        )  # fmt: skip


def getrs_batched(p: Getrs, steps: CudaRecorder) -> None:
    a, ipiv = steps.reading(p.a), steps.reading(p.ipiv, packed)
    with steps.writing(p.b, p.source) as b:
        require_countable(a.span, b.span)
        require(b.cols <= MOST_BATCHED_COLUMNS, f"nrhs is {b.cols}; it takes at most {MOST_BATCHED_COLUMNS}")
        steps.blas(
            cublas.getrs_batched, p, {}, trans=TRANS[p.trans], n=b.rows, nrhs=b.cols, Aarray=steps.pointers(a),
            lda=a.ld, devIpiv=ipiv.address, Barray=steps.pointers(b), ldb=b.ld, info=steps.host_scratch(4),
            batchSize=p.batch,
        )  # fmt: skip


ALGORITHMS = {
    "getrf": counting_from_one(
        Algorithm("blocked", chunked(getrf_blocked)),
        Algorithm("blocked64", chunked(getrf_blocked64)),
        Algorithm("batched", chunked(getrf_batched)),
    ),
    "getrs": counting_from_one(
        Algorithm("blocked", chunked(getrs_blocked)),
        Algorithm("blocked64", chunked(getrs_blocked64)),
        Algorithm("batched", chunked(getrs_batched)),
    ),
}
