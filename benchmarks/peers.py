"""Each case as the peers' users would write it."""

import os
from functools import partial
from operator import matmul

from .timing import median_ms

SPARSE = {"spmv": matmul, "spmm": matmul}


class Peer:
    """`prepare` does what needs no quiet GPU, on any thread."""

    def prepare(self, case):
        return (
            (self.operations[case.operation], list(case.inputs().values()))
            if case.operation in self.operations
            else None
        )

    def measure(self, case, seconds, prepared):
        if prepared is None:
            return None
        function, arrays = prepared
        arrays = [self.upload(array) for array in arrays]
        if case.is_sparse:
            function, arrays = self.sparse_product(*arrays, (case.m**2,) * 2)
        try:
            return median_ms(lambda: self.wait(function(*arrays)), seconds)
        finally:
            self.free_cache()  # or the libraries' caches together fill the card

    def finish(self, case, measured):
        return measured


class Torch(Peer):
    def measure(self, case, seconds, prepared):
        """A single SVD gets the faster of two drivers."""
        times = [super().measure(case, seconds, prepared)]
        if case.operation == "gesvd" and case.batch == 1:
            times.append(super().measure(case, seconds, (partial(prepared[0], driver="gesvd"), prepared[1])))
        return min(times)

    def __init__(self):
        import torch
        from torch import linalg

        self.versions = {"torch": torch.__version__}
        self.upload = lambda array: torch.from_numpy(array).cuda()
        self.wait, self.free_cache = lambda _: torch.cuda.synchronize(), torch.cuda.empty_cache
        self.sparse_product = lambda v, rows, cols, x, shape: (
            matmul,
            [torch.sparse_csr_tensor(rows, cols, v, shape), x],
        )
        # The `_ex` forms, since the others wait for `info` and raise.
        self.operations = {
            **SPARSE,
            "getrf": linalg.lu_factor_ex,
            "potrf": linalg.cholesky_ex,
            "trsm": lambda a, b: linalg.solve_triangular(a, b, upper=False),
            "qr": linalg.qr,
            "syevd": linalg.eigh,
            "gesvd": partial(linalg.svd, full_matrices=False),
            "geev": linalg.eig,
            "lu_solve": linalg.solve_ex,
            "cholesky_solve": lambda a, b: torch.cholesky_solve(b, linalg.cholesky_ex(a).L),
        }


def each_matrix(function):
    return lambda a: [function(matrix) for matrix in a]


class Cupy(Peer):
    def __init__(self):
        import cupy
        import cupyx.lapack
        from cupy import linalg
        from cupyx.scipy import linalg as scipy_linalg
        from cupyx.scipy.sparse import csr_matrix

        def solve_triangular(a, b):
            return scipy_linalg.solve_triangular(*((a[0], b[0]) if len(a) == 1 else (a, b)), lower=True)

        def unbatched(function):
            return lambda a: function(a[0] if len(a) == 1 else a)

        lu_factor = each_matrix(lambda a: scipy_linalg.lu_factor(a, check_finite=False))
        self.versions = {"cupy": cupy.__version__}
        self.upload, self.free_cache = cupy.asarray, cupy.get_default_memory_pool().free_all_blocks
        self.sparse_product = lambda v, rows, cols, x, shape: (matmul, [csr_matrix((v, cols, rows), shape), x])
        self.wait = lambda _: cupy.cuda.Stream.null.synchronize()
        self.operations = {
            **SPARSE,
            "getrf": lu_factor,
            "potrf": unbatched(linalg.cholesky),
            "trsm": solve_triangular,
            "qr": unbatched(linalg.qr),
            "syevd": unbatched(linalg.eigh),
            "gesvd": unbatched(lambda a: linalg.svd(a, full_matrices=False)),
            "geev": unbatched(linalg.eig),
            "lu_solve": linalg.solve,
            "cholesky_solve": cupyx.lapack.posv,
        }

    def prepare(self, case):
        # CuPy has no batched LU, and nobody would loop over thousands.
        return None if case.operation == "getrf" and case.batch > 16 else super().prepare(case)


class Jax(Peer):
    def __init__(self):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.4"  # it never gives memory back
        import jax

        jax.config.update("jax_enable_x64", True)
        linalg = jax.lax.linalg

        def cholesky(a):
            return linalg.cholesky(a, symmetrize_input=False)

        self.jax, self.versions = jax, {"jax": jax.__version__}
        self.upload, self.wait, self.free_cache = jax.device_put, jax.block_until_ready, lambda: None
        self.operations = {
            **SPARSE,
            "getrf": lambda a: linalg.lu(a)[:2],
            "potrf": cholesky,
            "trsm": lambda a, b: linalg.triangular_solve(a, b, left_side=True, lower=True),
            "qr": jax.numpy.linalg.qr,
            "syevd": lambda a: linalg.eigh(a, symmetrize_input=False),
            "gesvd": lambda a: linalg.svd(a, full_matrices=False),
            "sytrd": linalg.tridiagonal,
            "gtsv": linalg.tridiagonal_solve,
            "geev": jax.numpy.linalg.eig,
            "lu_solve": jax.numpy.linalg.solve,
            "cholesky_solve": lambda a, b: jax.scipy.linalg.cho_solve((cholesky(a), True), b),
        }

    def prepare(self, case):
        function, arrays = super().prepare(case)
        return function if case.is_sparse else self.jax.jit(function).lower(*arrays).compile(), arrays

    def sparse_product(self, values, rows, cols, x, shape):
        from jax.experimental.sparse import CSR

        return self.jax.jit(matmul), [CSR((values, cols, rows), shape=shape), x]


PEERS = {"torch": Torch, "cupy": Cupy, "jax": Jax}
