"""After `install()`, PyTorch is as accurate as before, and works where memory is short or its conventions differ."""

import numpy as np
import pytest
import scipy.linalg

import vendorsolve as vs

torch = pytest.importorskip("torch")
la, vt = torch.linalg, vs.torch
EPS = torch.finfo(torch.float32).eps


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape)))


def matrices(m, n):
    """In double precision, on the host."""
    a, shuffled = normal(m, n), normal(n).argsort()
    (u, _, vh), ramp = la.svd(a, full_matrices=False), torch.logspace(0, -4, n, dtype=a.dtype)
    return {
        "scaled columns": a * ramp[shuffled],
        "two units": a * torch.where(shuffled < n // 3, 1, 1e-4),
        "scaled rows": a * torch.logspace(0, -4, m, dtype=a.dtype)[:, None],
        "graded": u * ramp**0.75 @ vh,
        "low rank": normal(m, n // 2) @ normal(n // 2, n),
    }


def distance(x, exact):
    return float((x.cpu() - exact).norm() / exact.norm())


def errors(a, has_full_rank):
    """Each operation's, for a tall matrix of float32."""
    wide, n = a.cpu().double(), a.shape[1]
    gram, b = (wide.T @ wide).float().double(), normal(len(a), 2).float().double()
    square, on_device = wide[:n], lambda x: x.float().to(a.device)
    s, w, identity = la.svdvals(wide), la.eigvalsh(gram), torch.eye(n)
    (q, r), (u, values, vh), (found, v) = la.qr(a), la.svd(a, full_matrices=False), la.eigh(on_device(gram))
    (q, r, u, values, vh, found, v), (p, low, up) = (
        (each.cpu().double() for each in group) for group in ((q, r, u, values, vh, found, v), la.lu(a[:n]))
    )
    found_errors = {
        "qr": max(distance(q @ r, wide), distance(q.T @ q, identity)),
        "svd": max(distance(u * values @ vh, wide), distance(u.T @ u, identity)),
        "eigh": max(distance(v * found @ v.T, gram), distance(v.T @ v, identity)),
        "lu": distance(p @ low @ up, square),
        "matrix_exp": distance(la.matrix_exp(a[:n] / n**0.5), la.matrix_exp((a[:n] / n**0.5).cpu().double())),
    }
    if not has_full_rank:
        return found_errors | {"pinv": distance(la.pinv(a), la.pinv(wide, rtol=1e-5))}
    lengths, x = wide.norm(dim=0)[:, None], la.solve(a[:n], on_device(b[:n])).cpu().double()
    return found_errors | {
        "singular values": float((values / s - 1).abs().max()),
        "svdvals": float((la.svdvals(a).cpu() / s - 1).abs().max()),
        "eigenvalues": float((found / w - 1).abs().max()),
        "lstsq": distance(
            la.lstsq(a, on_device(b), driver="gels")[0].cpu() * lengths, la.lstsq(wide, b, driver="gels")[0] * lengths
        ),
        "solve": float((square @ x - b[:n]).norm() / (square.abs() @ x.abs()).norm()),
        "inv": distance(la.inv(a[:n]), la.inv(square)),
    }


@pytest.mark.parametrize(
    ("kind", "n"),
    [
        pytest.param(kind, n, marks=[pytest.mark.slow] * ((kind, n) == ("cpu", 300)))
        for kind in ("cpu", "cuda")
        for n in (4, 12, 30, 100, 300)
    ],
    indirect=["kind"],
)
def test_no_error_is_far_above_stocks(kind, n):
    for name, a in matrices(2 * n, n).items():
        a = a.float().to(kind)
        stock = errors(a, name != "low rank")
        with vt.install([kind]):
            ours = errors(a, name != "low rank")
        worse = {key: (ours[key], stock[key]) for key in ours if not ours[key] <= max(10 * stock[key], 30 * EPS)}
        assert not worse, name


def test_fits_in_ordinary_units(kind):
    x, years = torch.linspace(0, 1000, 1000, device=kind), torch.arange(16.0, device=kind)
    units = (normal(12, 3) * torch.tensor([1, 300, 1e5])).float()
    exact = la.lstsq(units.double(), normal(12).float().double()).solution
    with vt.install([kind]):
        quadratic = la.lstsq(torch.stack([x**0, x, x * x], 1), 5 - 0.01 * x + 1e-5 * x * x, driver="gels").solution
        line = la.lstsq(torch.stack([1990 + years, years**0], 1), years, driver="gels").solution
        fitted = [la.lstsq(units.to(kind), normal(12).float().to(kind), rcond, driver="gels")[0] for rcond in (None, 0)]
        ones = la.lstsq(x.new_ones(1000, 30).double(), torch.arange(1000, device=kind).double(), driver="gels").solution
    assert quadratic.tolist() == pytest.approx([5, -0.01, 1e-5], rel=1e-5)
    assert line.tolist() == pytest.approx([1, -1990], rel=1e-4)
    assert ones.tolist() == pytest.approx([16.65] * 30, rel=1e-12)
    lengths = units.norm(dim=0)
    assert max(distance(each.cpu() * lengths, exact * lengths) for each in fitted) <= 30 * EPS


def test_a_large_exponential_is_taken_where_products_split(gpu):
    a = torch.randn(1600, 1600, generator=torch.Generator().manual_seed(0)).cuda() / 10
    exact, stock = la.matrix_exp(a.double()).cpu(), la.matrix_exp(a)
    with vt.install(["cuda"]):
        before = vt.calls()["linalg_matrix_exp"].passed_on
        assert distance(la.matrix_exp(a), exact) <= max(distance(stock, exact), 30 * EPS)
        assert vt.calls()["linalg_matrix_exp"].passed_on - before == (not gpu.driver.limits.has_warpgroups)


@pytest.mark.parametrize("n", [24, 64, 200])
def test_the_exponential_of_a_markov_generator(kind, n):
    random, ours, stock = np.random.default_rng(n), [], []
    for rates in (1, random.random((n, n)) < 4 / n, 10 ** random.uniform(-3, 0, (n, 1))):
        for scale in (1e2, 1e3, 1e4):
            q = random.random((n, n)) * rates * (1 - np.eye(n))
            q = torch.tensor((q - np.diag(q.sum(1))) * scale / q.sum(1).max(), dtype=torch.float32)
            exact = torch.tensor(scipy.linalg.expm(q.double().numpy()))
            stock.append(distance(la.matrix_exp(q.to(kind)), exact) / scale)
            with vt.install([kind]):
                ours.append(distance(la.matrix_exp(q.to(kind)), exact) / scale)
    assert max(ours) <= max(stock)


@pytest.mark.filterwarnings("ignore:(?s).*Overriding")
def test_a_leaf_whose_convention_differs_is_passed_on(kind):
    """PyTorch 2.9 and 2.10 save the factors of the transpose."""
    operation = torch.ops.aten._linalg_solve_ex.default
    stock, library = torch.library.get_kernel(operation, "CPU"), torch.library.Library("aten", "IMPL")

    def older(keyset, a, b, **options):
        x, _, _, info = stock.call_boxed(keyset, a, b, **options)
        return x, *la.lu_factor(a.mT), info

    library.impl(operation, older, "CPU", with_keyset=True)
    a, before = torch.tensor([[2.0, 1], [0, 3]], device=kind), vt.calls()
    try:
        with vt.install([kind]):
            assert la.solve(a, a[0]).tolist() == pytest.approx([5 / 6, 1 / 3]) and la.det(a) == 6
    finally:
        library._destroy()
    after = vt.calls()
    assert after["_linalg_solve_ex"] == (before["_linalg_solve_ex"].taken, before["_linalg_solve_ex"].passed_on + 1)
    assert after["_linalg_det"].taken > before["_linalg_det"].taken


def test_the_gradient_of_a_solve(kind):
    b = torch.ones(2, device=kind, requires_grad=True)
    with vt.install([kind]):
        la.solve(torch.tensor([[2.0, 1], [0, 3]], device=kind), b).sum().backward()
    assert b.grad.tolist() == pytest.approx([1 / 2, 1 / 6])


def test_a_call_that_the_allocator_refuses_is_passed_on(kind, monkeypatch):
    def refuse(shape, dtype, *rest):
        if dtype == torch.uint8:
            raise torch.cuda.OutOfMemoryError
        return empty(shape, dtype, *rest)

    a, empty = normal(200, 200).to(kind), vt.running.FRAMEWORK.empty
    expected, before = la.svdvals(a), vt.calls()["_linalg_svd"].passed_on
    monkeypatch.setattr(vt.running.FRAMEWORK, "empty", refuse)
    with vt.install([kind]):
        assert la.svdvals(a).equal(expected)
    assert vt.calls()["_linalg_svd"].passed_on > before


def peak_of(function, *arguments):
    function(*arguments)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    function(*arguments)
    return (torch.cuda.max_memory_allocated() - before) / sum(each.nbytes for each in arguments)


@pytest.mark.parametrize(
    ("shape", "limit"), [((1024, 1024), 8), ((3000, 2000), 8), ((4096, 4096), 8), ((1024, 256, 256), 3)], ids=str
)
def test_peaks_of_memory(gpu, shape, limit):
    a = torch.randn(shape, device="cuda")
    with vt.install():
        peaks = peak_of(la.lstsq, a, a[..., :1].clone()), peak_of(la.pinv, a), peak_of(lambda a: la.svd(a, False), a)
    assert max(peaks) <= limit, peaks


@pytest.mark.parametrize(("function", "n", "free"), [(la.qr, 4096, 200 << 20), (la.svd, 1024, 26 << 20)])
def test_what_fits_in_stock_still_runs(gpu, function, n, free):
    a = torch.randn(n, n, device="cuda")
    expected = function(a)[1].abs().cpu()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + free) / torch.cuda.mem_get_info()[1])
    try:
        with vt.install():
            found = function(a)[1].cpu()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert distance(found.abs(), expected) < 1e-3


def test_an_svd_with_one_nan_ends(gpu):
    a = normal(2, 300, 300).float().cuda()
    expected, a[0, 5, 7] = la.svdvals(a[1].double()), torch.nan
    with vt.install():
        s, inverse = la.svd(a)[1], la.pinv(a)
    assert s[0].isnan().all() and inverse[0].isnan().all() and distance(s[1], expected.cpu()) < 30 * EPS
