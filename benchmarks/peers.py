"""Each case as the peers' users would write it."""

import os
from functools import partial
from operator import matmul

from .timing import median_ms

PRODUCTS = dict.fromkeys(("spmv", "spmm", "gemm"), matmul)
MOST_LOOPED = 64  # matrices; JAX's polar SVD takes them one by one
SAME_WORK = {"gesv": "lu_solve", "posv": "cholesky_solve"}


class Peer:
    """`prepare` does what needs no quiet GPU, on any thread. `share` takes over a tensor of PyTorch's."""

    def prepare(self, case):
        name = case.operation if case.operation in self.operations else SAME_WORK.get(case.operation)
        return (self.operations[name], list(case.inputs().values())) if name in self.operations else None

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


def polar_by(svd):
    def polar(a):
        u, s, vh = svd(a, full_matrices=False)
        return u @ vh, vh.swapaxes(-1, -2).conj() * s[..., None, :] @ vh

    return polar


def sygvd_by(cholesky, divide, eigh):
    """No peer has it on a GPU. `divide(triangle, b, lower)` solves."""

    def sygvd(a, b):
        factor = cholesky(b)
        w, v = eigh(divide(factor, divide(factor, a, True).swapaxes(-1, -2).conj(), True))
        return w, divide(factor.swapaxes(-1, -2).conj(), v, False)

    return sygvd


class Torch(Peer):
    def prepare(self, case):
        """Its least squares are wrong unless the rank is full."""
        return None if case.operation == "lstsq" and case.is_decaying else super().prepare(case)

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
        self.upload, self.share = lambda array: torch.from_numpy(array).cuda(), lambda tensor: tensor
        self.wait, self.free_cache = lambda _: torch.cuda.synchronize(), torch.cuda.empty_cache
        self.sparse_product = lambda v, rows, cols, x, shape: (
            matmul,
            [torch.sparse_csr_tensor(rows, cols, v, shape), x],
        )
        # The `_ex` forms, since the others wait for `info` and raise.
        self.operations = {
            **PRODUCTS,
            "getrf": linalg.lu_factor_ex,
            "potrf": linalg.cholesky_ex,
            "trsm": lambda a, b: linalg.solve_triangular(a, b, upper=False),
            "qr": linalg.qr,
            "syevd": linalg.eigh,
            "gesvd": partial(linalg.svd, full_matrices=False),
            "geev": linalg.eig,
            "lu_solve": linalg.solve_ex,
            "cholesky_solve": lambda a, b: torch.cholesky_solve(b, linalg.cholesky_ex(a).L),
            "inverse": linalg.inv_ex,
            "potri": torch.cholesky_inverse,
            "sygvd": sygvd_by(
                lambda b: linalg.cholesky_ex(b).L, lambda a, b, lower: linalg.solve_triangular(a, b, upper=not lower),
                linalg.eigh,
            ),
            "expm": linalg.matrix_exp,
            "polar": polar_by(linalg.svd),
            **{name: getattr(linalg, name) for name in ("det", "lstsq", "pinv", "matrix_rank", "cond", "lu")},
            "eigvals": linalg.eigvals,
        }  # fmt: skip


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
        self.share = cupy.from_dlpack
        self.sparse_product = lambda v, rows, cols, x, shape: (matmul, [csr_matrix((v, cols, rows), shape), x])
        self.wait = lambda _: cupy.cuda.Stream.null.synchronize()
        self.operations = {
            **PRODUCTS,
            "getrf": lu_factor,
            "potrf": unbatched(linalg.cholesky),
            "trsm": solve_triangular,
            "qr": unbatched(linalg.qr),
            "syevd": unbatched(linalg.eigh),
            "gesvd": unbatched(lambda a: linalg.svd(a, full_matrices=False)),
            "geev": unbatched(linalg.eig),
            "lu_solve": linalg.solve,
            "cholesky_solve": cupyx.lapack.posv,
            "inverse": unbatched(linalg.inv),
            "det": unbatched(linalg.det),
            "lstsq": lambda a, b: [linalg.lstsq(*each, rcond=None) for each in zip(a, b, strict=True)],
            "expm": each_matrix(scipy_linalg.expm),
            "pinv": unbatched(linalg.pinv),
            "polar": unbatched(polar_by(linalg.svd)),
            "lu": each_matrix(lambda a: scipy_linalg.lu(a, check_finite=False)),
        }

    def prepare(self, case):
        # CuPy does not batch these, and nobody would loop over thousands.
        return None if case.operation in ("getrf", "lstsq", "expm", "lu") and case.batch > 16 else super().prepare(case)


class Jax(Peer):
    def __init__(self):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.4"  # it never gives memory back
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")  # or its float32 products are TF32
        linalg = jax.lax.linalg

        def cholesky(a):
            return linalg.cholesky(a, symmetrize_input=False)

        self.jax, self.versions = jax, {"jax": jax.__version__}
        self.upload, self.wait, self.free_cache = jax.device_put, jax.block_until_ready, lambda: None
        self.share = jax.dlpack.from_dlpack
        self.polar_svd = partial(linalg.svd, full_matrices=False, algorithm=linalg.SvdAlgorithm.POLAR)
        self.operations = {
            **PRODUCTS,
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
            "inverse": jax.numpy.linalg.inv,
            "lstsq": jax.vmap(jax.numpy.linalg.lstsq),
            "sygvd": sygvd_by(
                cholesky,
                lambda a, b, lower: linalg.triangular_solve(a, b, left_side=True, lower=lower),
                jax.numpy.linalg.eigh,
            ),
            "expm": jax.scipy.linalg.expm,
            "polar": polar_by(jax.numpy.linalg.svd),
            "lu": jax.vmap(jax.scipy.linalg.lu),
            **{name: getattr(jax.numpy.linalg, name) for name in ("det", "pinv", "matrix_rank", "cond", "eigvals")},
        }

    def prepare(self, case):
        function, arrays = super().prepare(case)
        if case.is_sparse:
            return [function], arrays
        functions = [function]
        if case.operation == "gesvd" and case.batch <= MOST_LOOPED:
            functions.append(self.polar_svd)
        return [self.jax.jit(each).lower(*arrays).compile() for each in functions], arrays

    def measure(self, case, seconds, prepared):
        """An SVD gets the faster of the default algorithm and the polar one."""
        functions, arrays = prepared
        return min(Peer.measure(self, case, seconds, (function, arrays)) for function in functions)

    def sparse_product(self, values, rows, cols, x, shape):
        from jax.experimental.sparse import CSR

        return self.jax.jit(matmul), [CSR((values, cols, rows), shape=shape), x]


PEERS = {"torch": Torch, "cupy": Cupy, "jax": Jax}
