"""`vendorsolve.torch.install()` against PyTorch itself, on the samples that PyTorch tests its own operations with."""

import itertools
from functools import cache

import pytest

import vendorsolve as vs
from vendorsolve.verify.residuals import LIMIT

from ..running import DTYPES

torch = pytest.importorskip("torch")
pytest.importorskip("expecttest")  # which the samples' module imports
pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

# Each function, and the leaf that it must reach.
REACHES = {
    "cholesky": "cholesky", "cholesky_inverse": "cholesky_inverse", "cholesky_solve": "_cholesky_solve_helper",
    "geqrf": "geqrf", "linalg.cholesky": "linalg_cholesky_ex", "linalg.cholesky_ex": "linalg_cholesky_ex",
    "linalg.cond": "_linalg_svd", "linalg.det": "_linalg_det", "linalg.eig": "linalg_eig",
    "linalg.eigh": "_linalg_eigh", "linalg.eigvals": "_linalg_eigvals", "linalg.eigvalsh": "_linalg_eigh",
    "linalg.householder_product": "linalg_householder_product", "linalg.inv": "linalg_inv_ex",
    "linalg.inv_ex": "linalg_inv_ex", "linalg.lu": "linalg_lu_factor_ex", "linalg.lu_factor": "linalg_lu_factor_ex",
    "linalg.lu_factor_ex": "linalg_lu_factor_ex", "linalg.lu_solve": "linalg_lu_solve",
    "linalg.matrix_rank": "_linalg_svd", "linalg.pinv": "linalg_pinv", "linalg.qr": "linalg_qr",
    "linalg.slogdet": "_linalg_slogdet", "linalg.solve": "_linalg_solve_ex", "linalg.solve_ex": "_linalg_solve_ex",
    "linalg.solve_triangular": "linalg_solve_triangular", "linalg.svd": "_linalg_svd", "linalg.svdvals": "_linalg_svd",
    "logdet": "_linalg_slogdet", "lu": "linalg_lu_factor_ex", "lu_solve": "linalg_lu_solve", "ormqr": "ormqr",
    "pinverse": "_linalg_svd", "qr": "linalg_qr", "svd": "_linalg_svd", "triangular_solve": "triangular_solve",
    "linalg.lstsq": "linalg_lstsq", "matrix_exp": "linalg_matrix_exp", "linalg.ldl_solve": "linalg_ldl_solve",
    "linalg.ldl_factor": "linalg_ldl_factor_ex", "linalg.ldl_factor_ex": "linalg_ldl_factor_ex",
}  # fmt: skip
LU = "lu", "linalg.lu", "linalg.lu_factor", "linalg.lu_factor_ex"
REMOVED = "cholesky", "qr"  # by PyTorch 2.16
MOST_DIFFERENTIATED = 6  # samples of each function


@cache
def op_info(name, variant=""):
    from torch.testing._internal.common_methods_invocations import op_db

    found = [op for op in op_db if op.name == name and op.variant_test_name == variant]
    if not found and name in REMOVED:
        pytest.skip(f"this PyTorch has no torch.{name}")
    return found[0]


def samples(name, kind, dtype, requires_grad=False):
    variant = "grad_oriented" if name == "linalg.lstsq" and requires_grad else ""
    op, dtype = op_info(name, variant), getattr(torch, dtype)
    if dtype not in op.supported_dtypes(kind) or (requires_grad and not op.supports_autograd):
        pytest.skip("PyTorch has no such operation")
    return op, list(op.sample_inputs(kind, dtype, requires_grad=requires_grad, set_seed=False))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def as_tuple(results):
    return (results,) if torch.is_tensor(results) else tuple(results)


def by_value(w):
    """Nearly real parts that are equal, as a conjugate pair's are, must not decide the order."""
    return (w.real + 0.37 * w.imag).argsort(-1)


def invariants(name, results):
    """What does not depend on the phases or the order of vectors. The samples' values are distinct."""
    if name == "linalg.eigvals":
        return [results[0].gather(-1, by_value(results[0]))]
    if name in ("linalg.eig", "linalg.eigh"):
        w, v = results
        return [w.gather(-1, by_value(w + 0j)), (v * w[..., None, :]) @ v.mH]
    # On a GPU PyTorch measures a complex pivot otherwise than LAPACK does, and so picks others.
    if name in LU and results[0].is_cuda and results[0].is_complex():
        p, lower, upper = results if name == "linalg.lu" else torch.lu_unpack(*results[:2])
        return [p @ lower @ upper if p.numel() else lower @ upper]
    if name in ("svd", "linalg.svd"):
        u, s, vh = results[0], results[1], results[2].mH if name == "svd" else results[2]
        k = s.shape[-1]
        return [s, (u[..., :k] * s[..., None, :]) @ vh[..., :k, :], u.mH @ u, vh @ vh.mH]
    return results


def assert_agree(ours, theirs, sample):
    """Both have an error of about n·eps times the sample's condition, which is at most some tens."""
    for got, expected in zip(ours, theirs, strict=True):
        if not got.numel() or not (got.is_floating_point() or got.is_complex()):
            assert torch.equal(got, expected), sample
            continue
        size = expected.nan_to_num(0, 0, 0).abs().max().clamp(min=1).item()
        bound = LIMIT * max(sample.input.shape[-2:]) * torch.finfo(got.dtype).eps * size
        torch.testing.assert_close(
            got, expected, rtol=0, atol=10 * bound, equal_nan=True, msg=lambda m: f"{m} {sample.summary()}"
        )


def layouts(results):
    return [(r.shape, r.dtype, r.device, r.numel() and r.stride()) for r in results]


def taken(name):
    return vs.torch.calls()[REACHES[name]].taken


@pytest.mark.parametrize("dtype", [pytest.param(d, marks=[pytest.mark.slow] * (d != "complex64")) for d in DTYPES])
@pytest.mark.parametrize("name", REACHES)
def test_results_and_their_strides(kind, name, dtype):
    op, every = samples(name, kind, dtype)
    expected, before = [as_tuple(op(s.input, *s.args, **s.kwargs)) for s in every], taken(name)
    with vs.torch.install([kind]):
        for sample, theirs in zip(every, expected, strict=True):
            ours = as_tuple(op(sample.input, *sample.args, **sample.kwargs))
            assert layouts(ours) == layouts(theirs), sample.summary()
            assert_agree(invariants(name, ours), invariants(name, theirs), sample)
            if op.supports_out and name not in ("lu", "logdet", "pinverse", "matrix_exp"):
                for outs in ([r.new_empty(0) for r in ours], [r.new_zeros(r.shape) for r in ours]):
                    op(sample.input, *sample.args, **sample.kwargs, out=outs[0] if len(outs) == 1 else tuple(outs))
                    assert_agree(invariants(name, outs), invariants(name, theirs), sample)
    assert taken(name) > before or name == "linalg.eigvals"


def differentiated(name, op, sample):
    """A function of the sample's tensors that need gradients, and those."""
    given = [sample.input, *sample.args]
    places = [at for at, value in enumerate(given) if torch.is_tensor(value) and value.requires_grad]

    def function(*tensors):
        arguments = [tensors[places.index(at)] if at in places else value for at, value in enumerate(given)]
        results = op.gradcheck_wrapper(op, *arguments, **sample.kwargs)
        results = invariants(name, as_tuple(results)) if "eig" in name else sample.output_process_fn_grad(results)
        return tuple(r for r in as_tuple(results) if r.is_floating_point() or r.is_complex())

    return function, [given[at].detach().requires_grad_() for at in places]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", REACHES)
def test_derivatives(kind, name, dtype):
    """Against PyTorch's; and in double precision against differences, in both modes and to second order."""
    op, every = samples(name, kind, dtype, requires_grad=True)
    every = [sample for sample in every if sample.input.shape[-1] <= 8]
    every = [s for s in every if all(t.numel() for t in (s.input, *s.args) if torch.is_tensor(t))]
    assert every
    if name == "linalg.householder_product":  # its derivative inverts each reflector, which a random tau makes hard
        for sample in every:
            tau = sample.args[0].detach()
            tau.copy_(2 / (1 + (sample.input.detach().tril(-1).abs() ** 2).sum(-2)[..., : tau.shape[-1]]))
    for sample in itertools.islice(every, 0, None, -(-len(every) // MOST_DIFFERENTIATED)):
        function, tensors = differentiated(name, op, sample)

        def gradients(function=function, tensors=tensors):
            return torch.autograd.grad(sum((r.abs() ** 2).sum() for r in function(*tensors)).sqrt(), tensors)

        theirs = gradients()
        with vs.torch.install([kind]):
            assert_agree(gradients(), theirs, sample)
            if dtype in ("float64", "complex128"):
                options = {"fast_mode": True, "nondet_tol": 1e-12}
                assert torch.autograd.gradcheck(function, tensors, check_forward_ad=op.supports_forward_ad, **options)
                assert not op.supports_gradgrad or torch.autograd.gradgradcheck(function, tensors, **options)
