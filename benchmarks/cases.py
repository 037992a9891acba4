"""What is timed. A case is named "operation dtype batchxmxn", or "operation dtype poissonSIDExCOLUMNS"."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vendorsolve.ops.operation import OPERATIONS, Operation
from vendorsolve.verify import sparse
from vendorsolve.verify.samples import Arrays, Sampler, adjoint

from .recurrent import Lstm

DTYPES = {"f32": "float32", "f64": "float64", "c64": "complex64", "c128": "complex128"}

STORED = {"lda", "ldab", "lddiagonal"}  # the options by which a dense or banded matrix is laid out
DENSE = {name: operation for name, operation in OPERATIONS.items() if operation.defaults.keys() & STORED}

# The fastest peer's time over ours.
FACTORISATIONS = {
    "potrf f32 256x256x256": 3.5,
    "potrf f32 64x512x512": 3,
    "potrf f32 16x1024x1024": 3,
    "potrf f64 16x1024x1024": 3,
    "potrf f32 1x2048x2048": 1.3,
    "trsm f32 256x256x256": 3,
    "trsm f32 64x512x512": 2.5,
    "trsm f64 16x1024x1024": 2,
    "cholesky_solve f32 64x512x512": 4,
    "getrf f32 256x256x256": 4.5,
    "getrf f32 64x512x512": 5,
    "getrf f64 16x1024x1024": 7,
    "getrf f32 1x2048x2048": 1.6,
    "lu_solve f32 64x512x512": 5,
    "qr f32 256x256x256": 90,
    "qr f32 64x512x512": 55,
    "qr f64 64x512x512": 45,
    "qr f32 16x1024x1024": 14,
    "qr f64 16x1024x1024": 12,
    "qr f32 32x4096x128": 20,
    "qr f32 1x262144x64": 5,
    "qr f32 1x512x512": 1.6,
    "qr f32 1x2048x2048": 1.5,
}
SPECTRA = {
    "syevd f32 512x128x128": 2,
    "syevd f32 64x256x256": 2,
    "syevd f64 64x256x256": 4,
    "syevd f32 64x512x512": 4,
    "syevd f64 16x512x512": 6,
    "syevd f32 8x1024x1024": 5,
    "syevd f32 4x2048x2048": 2,
    "syevd f32 1x256x256": 1.8,
    "syevd f32 1x1024x1024": 1.5,
    "syevd c128 1x512x512": 1.3,
    "gesvd f32 32x256x256": 40,
    "gesvd f32 16x512x512": 25,
    "gesvd f32 4x1024x1024": 10,
    "gesvd f32 1x512x512": 4,
    "gesvd f32 1x2048x2048": 6,
    "gesvd f32 1x65536x256": 3,
    "gesvd f64 16x256x256": 20,
    "gesvd c128 1x128x128": 3,
    "gesvd c128 1x256x256 decaying": 3,
    "gesvd c128 1x512x512 decaying": 3,
}
FLOORS = {
    "getrf f32 1x16x16": 2.9,
    "potrf f32 1x16x16": 2.7,
    "trsm f32 1x16x16": 3.3,
    "getrf f32 262144x8x8": 3,
    "getrf f32 16384x32x32": 2.5,
    "getrf f64 1024x128x128": 2.1,
    "potrf f32 262144x8x8": 15,
    "potrf f32 16384x32x32": 6,
    "potrf f64 1024x128x128": 2,
    "trsm f32 16384x32x32": 4,
    "trsm f64 1024x128x128": 2,
    "qr f32 4096x32x32": 18,
    "qr f64 256x256x64": 65,
    "syevd f32 262144x3x3": 40,
    "syevd f32 4096x32x32": 2.7,
    "syevd f64 512x64x64": 1.6,
    "gesvd f32 262144x3x3": 400,
    "gesvd f32 4096x32x32": 4,
    "gesvd f32 256x64x64": 250,
    "sytrd f32 1024x32x32": 380,
    "sytrd f64 64x256x256": 25,
    "geev f64 64x32x32": 150,
    "gtsv f32 4096x512x1": 5.4,
    "getrf f64 1x8192x8192": 0.97,
    "potrf f64 1x8192x8192": 0.97,
    "trsm f64 1x8192x8192": 1,
    "qr f64 1x8192x4096": 0.97,
    "sytrd f64 1x4096x4096": 0.97,
    "gesvd f64 1x2048x2048": 4,
    "geev f64 1x1024x1024": 0.9,
    "gtsv f32 1x4194304x1": 3.5,
    "spmv f64 poisson100": 2.1,
    "spmv f64 poisson2048": 1,
    "spmm f64 poisson1024x64": 1,
    "lstm f32 infer B1 T32 H128 L1": 1.3,
    "lstm f32 train B64 T128 H512 L2": 0.97,
    "lu_solve f32 262144x6x6": 5.2,
    "lu_solve f64 65536x12x12": 2.6,
    "cholesky_solve f32 262144x6x6": 20,
    "cholesky_solve f64 65536x12x12": 7.6,
}
LARGE = {
    "gemm f32 1x8192x8192": 3,
    "potrf f32 1x8192x8192": 2,
    "potrf f32 1x16384x16384": 2.5,
    "potrf f64 1x16384x16384": 1.35,
    "potri f32 1x14336x14336": 5,
    "trsm f32 1x8192x8192": 2.5,
    "getrf f32 1x4096x4096": 1.7,
    "getrf f32 1x8192x8192": 1.8,
    "getrf f32 1x16384x16384": 2.2,
    "getrf f64 1x16384x16384": 1.4,
    "inverse f32 1x8192x8192": 2.2,
    "qr f32 1x8192x8192": 2,
    "qr f32 1x14336x4096": 2,
    "qr f64 1x8192x8192": 1.4,
    "syevd f32 1x8192x8192": 2.5,
    "syevd f32 1x16384x16384": 2,
    "syevd f64 1x4096x4096": 1.8,
    "syevd f64 1x8192x8192": 2,
    "syevd f64 1x16384x16384": 1.7,
    "syevd c128 1x4096x4096": 1.6,
    "gesvd f32 1x8192x8192": 3.5,
    "gesvd f64 1x4096x4096": 2.7,
    "gesvd f32 1x14336x4096": 2.5,
    "gesvd f32 1x50000x1024": 2.5,
    "expm f32 1x2048x2048": 1.5,
}
# The milliseconds of the quickest way that a user has elsewhere, and the speed-up to reach. The sizes are the order
# and a band's half-width; the blocks and their size; or for `pstrf` the order and the rank.
STRUCTURED = {
    "gbsv f64 4096x1024x2": (1.25, 4),
    "gbsv f64 256x4096x32": (53.5, 15),
    "btsv f64 1024x64x12": (4.52, 10),
    "btsv f64 1x1024x32": (9.24, 15),
    "ldl_solve f64 4096x32x32": (4.80, 15),
    "ldl_solve f64 1024x96x96": (6.39, 8),
    "ldl_solve f64 64x512x512": (23.7, 6),
    "ldl_solve f64 1x4096x4096": (371, 8),
    "geqp3 f64 256x128x128": (16.0, 10),
    "geqp3 f64 1x1024x1024": (80.3, 10),
    "geqp3 f64 1x8192x512": (150, 12),
    "pstrf f64 1x4096x256": (5.41, 4),
}
STRUCTURED_WITHOUT_PEER = [
    "pbsv f64 4096x1024x2", "pbsv f64 256x4096x32", "btsv f64 1024x64x12 general", "btsv f64 1x1024x32 general",
    "gbsv f64 1x100000x2", "gbsv f64 1x16384x128", "pbsv f64 1x16384x128",
]  # fmt: skip
TARGETS = FACTORISATIONS | SPECTRA | FLOORS | LARGE
COMPOUND_TARGETS = {
    **dict.fromkeys((f"{name} f32 262144x6x6" for name in ("gesv", "posv", "inverse", "det")), 0.95),
    "det f32 262144x3x3": 3,
    "det f32 16384x16x16": 3,
    "lstsq f32 4096x12x6": 2,
}
COMPOUND = "gesv", "posv", "inverse", "det", "lstsq", "sygvd", "expm"  # each solve has one right-hand side
# Array functions without a planner of their own, and the operation whose input they get.
FUNCTIONS = {**dict.fromkeys(("pinv", "matrix_rank", "cond", "polar"), "gesvd"), "lu": "getrf", "eigvals": "geev"}
LINALG_SLACK = 1.05  # how much longer than the fastest peer `vendorsolve.linalg` may take
# Factor, then solve for one right-hand side.
SOLVES = {"lu_solve": ("getrf", "getrs"), "cholesky_solve": ("potrf", "potrs")}

SWEPT = ("getrf", "potrf", "trsm", "qr", "syevd", "gesvd", "sytrd", *SOLVES)
EDGES = (1, 2, 3, 5, 9, 12, 17, 24, 33, 48, 65, 96, 129, 160)  # most are just past where the own kernels change shape
SWEEP_TARGET = 0.95
SWEEP_ELEMENTS = 1 << 21  # in the sweep's largest batch
MEDIUM_SWEPT = ("getrf", "potrf", "trsm", "qr", *SOLVES, "syevd", "gesvd", "sytrd")
MEDIUM_ORDERS = (129, 161, 200, 257, 384, 512, 700, 1024, 1500, 2048, 3000, 4096)
MEDIUM_ELEMENTS, MEDIUM_BATCH = 1 << 22, 32  # bounds on the medium sweep's large batch
LARGE_SWEPT = ("getrf", "potrf", "trsm", "qr", "syevd", "gesvd")
LARGE_ORDERS = (5000, 6144, 8191, 11000, 16384)
LARGEST_PAIR = 2048  # above it, every library takes the matrices of a batch one at a time
LOOPED_BATCH = 48  # where the peers take milliseconds for each matrix


class Case(NamedTuple):
    operation: str
    dtype: np.dtype
    batch: int
    m: int
    n: int
    is_decaying: bool = False  # singular values from 1 to 1e-18, as in a tensor network

    @classmethod
    def named(cls, name: str) -> "Case | Lstm":
        operation, dtype, shape, *sizes = name.split()
        if operation == "lstm":
            return Lstm(np.dtype(DTYPES[dtype]), shape == "train", *(int(size[1:]) for size in sizes))
        numbers = [*map(int, shape.replace("poisson", "1x").split("x")), 1]
        return cls(operation, np.dtype(DTYPES[dtype]), *numbers[:3], sizes == ["decaying"])

    @property
    def is_sparse(self) -> bool:
        """Then `m` is the grid's side, and `n` the columns that the matrix multiplies."""
        return self.operation in sparse.OPERATIONS

    @property
    def sizes(self) -> tuple[int, ...]:
        sizes = (self.m, 1) if self.operation in ("gesv", "posv") else (self.m, self.n, 1)
        return sizes[: len(self.first.sizes)]

    @property
    def first(self) -> Operation:
        return OPERATIONS[SOLVES.get(self.operation, (FUNCTIONS.get(self.operation, self.operation),))[0]]

    @property
    def flops(self) -> float | None:
        """Of a factorisation or a solve, in multiplications and additions of its own dtype."""
        short, long = sorted((self.m, self.n))
        lu, qr = long * short**2 - short**3 / 3, 4 * long * short**2 - 4 * short**3 / 3
        counts = {"getrf": lu, "lu_solve": lu, "potrf": lu / 2, "cholesky_solve": lu / 2, "trsm": self.m**2 * self.n}
        each = (counts | {"qr": qr, "gesv": lu, "posv": lu / 2, "inverse": 3 * lu, "det": lu}).get(self.operation)
        return each and self.batch * each

    def inputs(self) -> Arrays:
        """The same in every process."""
        if self.is_sparse:
            return sparse.inputs(self.operation, self.dtype, self.m, self.n)
        sampler = Sampler(self.dtype, self.batch)
        if self.is_decaying:
            u, v = (np.linalg.qr(sampler.normal(side, min(self.m, self.n)))[0] for side in (self.m, self.n))
            a = (u * np.logspace(0, -18, u.shape[-1]) @ adjoint(v)).astype(self.dtype)
            return {"a": a} | ({"b": sampler.normal(self.m, 1)} if self.operation == "lstsq" else {})
        inputs = self.first.sample(sampler, *self.sizes, is_of_full_rank=True)
        if self.operation in SOLVES:
            inputs["b"] = sampler.normal(self.n, 1)
        if self.operation == "gtsv":  # JAX needs these zeros
            inputs["dl"][:, 0] = inputs["du"][:, -1] = 0
        return inputs


def variants(operation: str, n: int) -> list[str]:
    """Every dtype: alone, in a small batch, and in one that fills the card."""
    is_looped = operation == "sytrd" or (operation == "gesvd" and n > 32)
    full = LOOPED_BATCH if is_looped else min(SWEEP_ELEMENTS // n**2, 512 if operation == "qr" else 8192)
    if is_looped and n not in EDGES:  # where the peers loop, a larger batch only takes them longer
        full = 2
    return [f"{operation} {dtype} {batch}x{n}x{n}" for dtype in DTYPES for batch in (1, 8, full)]


def sweep(orders: Sequence[int]) -> Iterator[str]:
    """Every variant of these orders. Without any: every variant at the edges, and one, in turn, at each other order."""
    for offset, operation in enumerate(SWEPT):
        for n in orders or range(1, EDGES[-1] + 1):
            every = variants(operation, n)
            is_whole = orders or (n in EDGES and operation not in SOLVES)
            yield from every if is_whole else [every[(5 * n + offset) % len(every)]]


def medium_sweep() -> Iterator[str]:
    """Alone and in a batch, at each order in half of the dtypes, and past 1024 in one, by turns."""
    for offset, operation in enumerate(MEDIUM_SWEPT):
        for place, n in enumerate(MEDIUM_ORDERS):
            batches: tuple[int, ...] = 1, min(max(MEDIUM_ELEMENTS // n**2, 2), MEDIUM_BATCH)
            if operation in ("gesvd", "sytrd"):  # the peers loop, so a larger batch would only take them longer
                batches = (1, 2) if n <= LARGEST_PAIR else (1,)
            for turn, batch in enumerate(batches):
                first = place + offset + turn
                for dtype in (first, first + 2) if n <= 1024 else (first,):
                    yield f"{operation} {list(DTYPES)[dtype % len(DTYPES)]} {batch}x{n}x{n}"


def large_sweep() -> Iterator[str]:
    """Each order in float32; and but for the last of the spectra, which take seconds, in another dtype by turns."""
    for offset, operation in enumerate(LARGE_SWEPT):
        for place, n in enumerate(LARGE_ORDERS):
            yield f"{operation} f32 1x{n}x{n}"
            if operation not in ("syevd", "gesvd") or n < 8192:
                yield f"{operation} {list(DTYPES)[1 + (place + offset) % 3]} 1x{n}x{n}"
        yield f"{operation} f32 3x4100x4100"
        yield f"{operation} f32 1x6144x6144 decaying"


def compound_sweep() -> Iterator[str]:
    """The targets; and then, at each order, alone and in a batch, with the dtypes by turns."""
    yield from COMPOUND_TARGETS
    yield from ("lstsq f32 256x48x24 decaying", "lstsq f64 1x1024x512 decaying")
    for offset, operation in enumerate((*COMPOUND, *FUNCTIONS)):
        orders = (3, 6, 12, 24, 33, 64, 129, 257, 512, 1024, 2048) if operation in COMPOUND else (3, 12, 33, 129, 512)
        for place, n in enumerate(orders):
            is_looped = n > (32 if operation != "eigvals" else 0) and operation in ("lstsq", *FUNCTIONS.keys() - {"lu"})
            full = 2 if is_looped else min(max(SWEEP_ELEMENTS // n**2, 2), 4096)
            for turn, batch in enumerate((1, full)[: 1 + (n <= 1024)]):
                dtype = list(DTYPES)[(place + offset + turn) % (len(DTYPES) if n < 1024 else 2)]
                yield f"{operation} {dtype} {batch}x{n + n // 2 * (operation == 'lstsq')}x{n}"
