"""Inputs, runs and residuals that stay on the device, by PyTorch, for matrices too large for the host to judge."""

import numpy as np
import torch

import vendorsolve as vs
from vendorsolve.verify.residuals import TIGHT_UNIT
from vendorsolve.verify.staging import fed_buffer

from .matrices import families, left_out

DEFINITE, HERMITIAN = ("potrf", "potri"), ("syevd", "sytrd")


def torch_dtype(dtype):
    return getattr(torch, np.dtype(dtype).name)


class Sampler:
    """As the package's, for tensors on PyTorch's default device."""

    def __init__(self, dtype, batch, seed=0):
        self.dtype, self.batch = torch_dtype(dtype), batch
        self.random = torch.Generator(torch.get_default_device()).manual_seed(seed)

    def normal(self, rows, cols):
        return torch.randn(self.batch, rows, cols, dtype=self.dtype, generator=self.random)

    def hermitian(self, n):
        a = self.normal(n, n)
        return (a + a.mH) / 2


def _inputs(operation, a, b):
    """From a matrix that suits the operation, and another of the same shape."""
    if operation == "potri":
        return {"a": torch.linalg.cholesky(a).contiguous()}
    return {"a": a, "b": b} if operation in ("gemm", "trsm") else {"a": a}


def inputs_of_case(case):
    """A decaying matrix is a Gaussian process's covariance, most of whose elements are tiny or subnormal."""
    sampler, n = Sampler(case.dtype, case.batch), case.n
    a = sampler.hermitian(n) if case.operation in DEFINITE + HERMITIAN else sampler.normal(case.m, n)
    if case.is_decaying:
        points = 2 * sampler.normal(n, 2).real
        a = torch.exp(-(torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist") ** 2)).to(a.dtype)
        a.diagonal(0, -2, -1).add_(0.1)
        a = torch.linalg.cholesky(a).contiguous() if case.operation == "trsm" else a
    elif case.operation in (*DEFINITE, "trsm"):
        a.diagonal(0, -2, -1).add_(3 * n**0.5)
    a = a / n**0.5 if case.operation == "expm" else a
    return _inputs(case.operation, a, sampler.normal(case.m, n) if case.operation in ("gemm", "trsm") else None)


def hard_matrices(dtype, n, kind):
    """Every family, by name."""
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        named = families(dtype, n, n, kind, xp=torch, make_sampler=Sampler)
    finally:
        torch.set_default_dtype(usual)
    return {name: named.pop(name)[None].to(torch_dtype(dtype)).contiguous() for name in list(named)}


def hard_inputs(operation, named):
    """Those of the families that have an answer."""
    for name in [name for name in named if name not in left_out(operation, named)]:
        a, b = named[name], None
        if operation == "trsm":  # a factor, and a right-hand side whose solution is in range
            a = torch.linalg.qr(_widened(a), "r").R.mH.to(a.dtype).resolve_conj().contiguous()
            b = a @ torch.ones_like(a).triu()
        yield name, _inputs(operation, a, b)


class Run:
    """The default plan for row-major inputs, which it leaves unchanged, with tensors for all else."""

    def __init__(self, device, operation, inputs):
        (batch, m, n), dtype = inputs["a"].shape, str(inputs["a"].dtype).removeprefix("torch.")
        self._device, self.plan = device, plan_for(device, operation, dtype, batch, m, n)
        given = {fed_buffer(self.plan, name).name: tensor for name, tensor in inputs.items()}
        self.outputs = {
            buffer.name: torch.empty_strided(buffer.shape, buffer.strides, dtype=torch_dtype(buffer.dtype))
            for buffer in self.plan.buffers
            if buffer.is_written
        }
        self._tensors = [(given | self.outputs)[buffer.name] for buffer in self.plan.buffers]
        self._workspace = torch.empty(self.plan.workspace_bytes, dtype=torch.uint8)

    def __call__(self):
        self.plan(*(tensor.data_ptr() for tensor in self._tensors), workspace=self._workspace.data_ptr())
        self._device.wait(0)
        return self.outputs


def plan_for(device, operation, dtype, batch, m, n):
    sizes = (m, n, n) if operation == "gemm" else (m, n) if operation in ("getrf", "qr", "trsm", "gesvd") else (n,)
    layout = {"gemm": {"order": "C"}, "trsm": {"order": "C", "source": "C"}}.get(operation, {"source": "C"})
    return getattr(vs, operation)(device, dtype, *sizes, batch=batch, **layout)


def _widened(x):
    return x.to(torch.promote_types(x.dtype, torch.float64)) if x.is_floating_point() or x.is_complex() else x


def _norms(a):
    """The 1-norm and Frobenius's."""
    sizes = a.abs()
    largest_sum = sizes.sum(-2).amax(-1)
    sizes /= torch.where(largest_sum > 0, largest_sum, 1)[:, None, None]
    return torch.stack([largest_sum, largest_sum * torch.linalg.matrix_norm(sizes)])


def _gap(a, product):
    return _norms(product.sub_(a)) / _norms(a)


def _identity(like):
    return torch.eye(like.shape[-1], dtype=like.dtype)[None]


def _skew(q):
    return _gap(_identity(q), q.mH @ q)


def _backward_error(a, x, b):
    product, size = a @ x, _norms(a) * _norms(x)
    size[1] = size[1] / a.shape[-1] ** 0.5 + _norms(product)[1]
    return _norms(product - b) / size


def _unless(holds):
    return torch.full((2, 1), 0 if holds.all() else torch.inf)


def _lu_errors(a, factors, ipiv):
    order = np.tile(np.arange(a.shape[-2]), (len(a), 1))
    for rows, pivots in zip(order, ipiv.tolist(), strict=True):
        for row, pivot in enumerate(pivots):
            rows[row], rows[pivot - 1] = rows[pivot - 1], rows[row]
    lower = factors[..., : ipiv.shape[-1]].tril(-1)
    pivoted = _unless(lower.abs() <= (1.415 if a.is_complex() else 1.001))
    lower.diagonal(0, -2, -1).fill_(1)
    product = lower @ factors[:, : ipiv.shape[-1]].triu()
    return [_gap(a.take_along_dim(torch.as_tensor(order)[..., None], 1), product), pivoted]


def _sytrd_errors(a, got):
    q = _identity(a).repeat(len(a), 1, 1)
    q[:, 1:, 1:] = torch.linalg.householder_product(got["a"][:, 1:, :-1], got["tau"])
    qt = q * got["d"][:, None]
    qt[..., 1:] += q[..., :-1] * got["e"][:, None]
    qt[..., :-1] += q[..., 1:] * got["e"][:, None]
    return [_gap(a, qt @ q.mH), _skew(q)]


_ERRORS = {
    "gemm": lambda a, b, got: [_backward_error(a, b, got["c"])],
    "trsm": lambda a, b, got: [_backward_error(a.tril(), got["b"], b)],
    "potrf": lambda a, b, got: [_gap(a, got["a"].tril() @ got["a"].tril().mH)],
    "potri": lambda a, b, got: [_backward_error(a @ a.mH, got["a"], _identity(a))],
    "getrf": lambda a, b, got: _lu_errors(a, got["a"], got["ipiv"]),
    "inverse": lambda a, b, got: [_backward_error(a, got["a"], _identity(a))],
    "qr": lambda a, b, got: [_gap(a, got["q"] @ got["r"].triu()), _skew(got["q"]), _unless(got["r"].tril(-1) == 0)],
    "sytrd": lambda a, b, got: _sytrd_errors(a, got),
    "syevd": lambda a, b, got: [
        _gap(a, got["a"] * got["w"][:, None] @ got["a"].mH), _skew(got["a"]), _unless(got["w"].diff() >= 0),
    ],
    "gesvd": lambda a, b, got: [
        _gap(a, got["u"] * got["s"][:, None] @ got["vh"]), _skew(got["u"]), _skew(got["vh"].mH),
        _unless((got["s"].diff() <= 0) & (got["s"][:, 1:] >= 0)),
    ],
    "expm": lambda a, b, got: [
        _gap(torch.linalg.matrix_exp(a), got["a"]) / (_norms(a) / a.shape[-1] ** 0.5).clamp(min=1),
    ],
}  # fmt: skip
OPERATIONS = tuple(_ERRORS)


def worst_ratio(operation, inputs, outputs):
    """By the two gates of `vendorsolve.verify`, in half ulps for LAPACK's. Infinite for NaN, or a reported failure."""
    if operation != "getrf" and "info" in outputs and outputs["info"].any():
        return np.inf
    a, b = _widened(inputs["a"]), _widened(inputs["b"]) if "b" in inputs else None
    errors = _ERRORS[operation](a, b, {name: _widened(tensor) for name, tensor in outputs.items()})
    units = torch.tensor([[max(a.shape[1:]) / 2], [TIGHT_UNIT]]) * torch.finfo(inputs["a"].dtype).eps
    return float(torch.cat([error / units for error in errors], 1).max().nan_to_num(np.inf, np.inf))
