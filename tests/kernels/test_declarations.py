"""What the planners read from the kernels' source. Each compile also asserts the sizes of shared memory."""

import pytest

from vendorsolve.kernels.declarations import Scope, declarations

FILES = {
    "first.cuh": """
#if WIDE
typedef double R;
#else
typedef float R;
#endif
enum { ZERO, FIVE = 5, SIX };
template <class E, int ROWS, int COLS = 1> struct alignas(16) Tile {
    static constexpr int LD = ROWS | 1;  // odd
    E elements[LD * COLS];

    E &at(int i) { return elements[i]; }
};
""",
    "second.cu": """
#include "first.cuh"
constexpr int A = 2 + 3 * SIX, B = A > 30 ? 1 : !WIDE ? ceil_div(A, 8) : smaller<int>(A, 7), C = -(1 << 2 + 1);
typedef R Line[B][2];
struct Padded { char first; R second; char third; };
struct Shared {
    int count;
    Tile<Padded, larger(2, B)> tile;
    alignas(R) char bytes[sizeof(Line)], last;
};
constexpr int UNKNOWN = A ^ B;
""",
}


def scope(**macros):
    return Scope(declarations("second.cu", FILES.get, macros) | macros)


@pytest.mark.parametrize(
    ("wide", "values", "sizes"), [(0, [0, 6, 20, 3, -8], [24, 12, 96]), (1, [0, 6, 20, 7, -8], [112, 24, 320])]
)
def test_values_and_sizes_follow_the_rules_of_cpp(wide, values, sizes):
    assert list(map(scope(WIDE=wide).value, ("ZERO", "SIX", "A", "B", "C"))) == values
    assert list(map(scope(WIDE=wide).size_of, ("Line", "Padded", "Shared"))) == sizes


def test_an_expression_that_is_not_understood_has_no_value():
    with pytest.raises(SyntaxError, match=r"A \^ B"):
        scope(WIDE=0).value("UNKNOWN")
