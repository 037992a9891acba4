"""The host's analysis, against dense elimination."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import vendorsolve as vs
from benchmarks.sparse_cases import grid
from vendorsolve import linalg
from vendorsolve.analysis import pivots
from vendorsolve.analysis.fronts import MOST_CHILDREN

from .systems import analysed, arrow, backward_error, normal, on_pattern, saddle, scattered, shuffled


@given(st.integers(1, 60), st.floats(0, 4), st.integers(0, 99))
def test_fill_and_flops_are_those_of_dense_elimination(n, each, seed):
    a, order = on_pattern(scattered(n, each, seed), float, "cholesky"), np.random.default_rng(seed).permutation(n)
    analysis, filled = analysed(a, "cholesky", permutation=order), a.toarray()[order][:, order] != 0
    for k in range(n):
        filled[k:, k:] |= np.outer(filled[k:, k], filled[k:, k])
    below = np.tril(filled, -1).sum(0)
    assert (analysis.n, analysis.nnz, analysis.fill) == (n, a.nnz, n + below.sum())
    assert analysis.flops == (below * (below + 1)).sum() and analysis.permutation.tolist() == order.tolist()
    assert analysed(a, permutation=order).fill == n + 2 * below.sum()


def test_the_ordering_makes_little_fill_and_a_short_tree():
    a = grid(60, 2)
    assert analysed(a, "cholesky").fill < analysed(a, "cholesky", permutation=np.arange(3600)).fill / 3
    assert analysed(grid(4000, 1), "cholesky").structure.height < 30
    star = analysed(on_pattern(arrow(20_000), float))
    assert star.fill == star.nnz and np.bincount(star.structure.fronts.parents).max() <= MOST_CHILDREN


def test_ldl_stores_one_triangle_unless_it_needs_pivots_off_the_diagonal():
    a = on_pattern(grid(9, 2), float, "ldl")
    assert analysed(a, "ldl").fill == analysed(a, "cholesky").fill
    assert not analysed(saddle(20, float), "ldl").structure.is_symmetric


@given(st.integers(1, 40), st.floats(0, 6), st.integers(0, 99))
def test_the_matching_has_the_largest_product(n, each, seed):
    sizes = shuffled(scattered(n, each, seed) + sp.eye_array(n), seed)
    sizes.data = 2.0 ** np.random.default_rng(seed).integers(-9, 9, sizes.nnz)
    with np.errstate(divide="ignore"):
        logs = np.log2(sizes.toarray())
    assert logs[pivots._matching(sizes)].trace() == logs[linear_sum_assignment(-logs)].sum()


def test_a_matrix_too_large_for_a_trial_is_matched(monkeypatch):
    monkeypatch.setattr(pivots, "MOST_TRIED_TERMS", 0)
    for a in (shuffled(on_pattern(grid(20, 2), float)), saddle(200, float)):
        b = normal(float, a.shape[0])
        assert backward_error(a, linalg.spsolve(analysed(a), b, values=a.data, check=False), b) <= 100


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (
            ([0, 1, 2], [0, 2]),
            {},
            r"cols\[1\] is 2; it must be from 0 to 1, since the matrix has 2 rows and must be sq",
        ),
        (([0, 1, 2], [-1, 1]), {}, r"cols\[0\] is -1"),
        (([0, 1, 2], np.uint64([0, 2**63])), {}, r"cols\[1\] is 9223372036854775808"),
        (([0, 2, 1, 2], [0, 1]), {}, r"rows\[2\] is 1; it must be at least rows\[1\], which is 2"),
        (([1, 1, 2], [0, 1]), {}, "start at 0 and end at 2"),
        (([], []), {}, "start at 0"),
        (([0, 1, 2], [0.0, 1]), {}, "cols has dtype float64"),
        ((None, [0]), {}, "rows has dtype object"),
        (([0, [1]], [0]), {}, "a vector of integers on the host"),
        (([0, 1, 2], [0, 1], [1.0]), {}, "values has 1 elements; it must have 2"),
        (([0, 1, 2], [0, 1], ["a", "b"]), {}, "a vector of numbers"),
        (([0, 1, 2], [0, 1]), {"kind": "qr"}, "kind is 'qr'"),
        (([0, 1, 2], [0, 1]), {"permutation": [0, 0]}, "permutation has 0 twice"),
        (([0, 1, 2], [0, 1]), {"permutation": [0]}, "permutation has 1 elements"),
        (([0, 1, 2], [0, 0]), {}, "structurally singular.* row 1 gets no pivot"),
        (([0, 1, 1], [0]), {"kind": "cholesky"}, "structurally singular"),
        (([0, 2, 2], [0, 1]), {"kind": "ldl"}, "structurally singular"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(vs.ArgumentError, match=message):
        vs.analyse(*arguments, **options)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(vs.LibraryNotFoundError, match=r"vendorsolve\[sparse\]"):
        analysed(grid(3, 2))


def test_factors_too_large_for_the_device_are_refused(cpu, monkeypatch):
    analysis = analysed(grid(60, 2))
    monkeypatch.setattr(cpu, "total_bytes", 1 << 20)
    with pytest.raises(vs.UnsupportedError, match=r"need \d+ MiB with their workspace; cpu has 1 MiB"):
        vs.sparse_factor(cpu, float, analysis)
    n = 400_000  # its dense row comes first, and fills everything
    star = sp.vstack([np.ones((1, n)), sp.eye_array(n - 1, n, k=1)], format="csr")
    with pytest.raises(vs.UnsupportedError, match="the factors would have 160000000000 entries"):
        vs.analyse(star.indptr, star.indices, permutation=np.arange(n))


def test_it_is_immutable_and_pickles_with_its_plans(cpu):
    analysis = analysed(saddle(9, float), "ldl")
    with pytest.raises(AttributeError):
        analysis.n = 3
    assert not analysis.permutation.flags.writeable
    plan = vs.spsolve(cpu, float, analysis, 2, batch=3)
    assert pickle.loads(pickle.dumps(analysis)) == analysis
    assert pickle.loads(pickle.dumps(plan)).buffers == plan.buffers


def test_a_pickle_of_format_1_opens():
    analysis = pickle.loads(Path(__file__).with_name("format_1.pickle").read_bytes())
    assert (analysis.kind, analysis.n, analysis.nnz) == ("lu", 3, 4)
    assert linalg.spsolve(analysis, [2e-30, 7, 15], values=[1e-30, 1, 2, 5], check=False) == pytest.approx([3, 2, 3])


def test_a_damaged_pickle_is_refused():
    opener, (version, kind, digest, *arrays) = analysed(grid(3, 2)).__reduce__()
    for at, array in enumerate(arrays):
        for damaged in (array[:-4], array[:-1] + b"\x01", None):
            with pytest.raises(vs.ArgumentError, match="damaged"):
                opener(version, kind, digest, *arrays[:at], damaged, *arrays[at + 1 :])
    for fields in (("ldl", digest, *arrays), (kind, digest), ()):
        with pytest.raises(vs.ArgumentError, match="damaged"):
            opener(version, *fields)
    with pytest.raises(vs.UnsupportedError, match="has format 2; this release reads 1"):
        opener(2, kind, digest, *arrays)
