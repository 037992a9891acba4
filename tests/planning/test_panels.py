import contextlib
import itertools
import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vendorsolve.planning.wrappers import panels
from vendorsolve.runtime.varying import Term, Varying

SMALL = st.integers(-9, 9)
VARYING = st.builds(lambda first, i, j: Varying(first, (Term(1, i, 3), Term(2, j, 4))), SMALL, SMALL, SMALL)


def at(value, *indices):
    if not isinstance(value, Varying):
        return value
    return value.first + sum(term.step * indices[term.depth - 1] for term in value.terms)


@given(VARYING, VARYING, SMALL)
def test_arithmetic_holds_at_every_turn_and_the_plain_value_is_the_largest(x, y, k):
    turns, result = list(itertools.product(range(3), range(4))), 7 - x * k + y - x
    expected = [7 - at(x, *turn) * k + at(y, *turn) - at(x, *turn) for turn in turns]
    assert [at(result, *turn) for turn in turns] == expected and int(result) == max(expected)


@given(VARYING, st.integers(-30, 30).filter(bool) | VARYING)
def test_an_operation_is_right_at_every_turn_or_raises(x, y):
    turns = list(itertools.product(range(3), range(4)))
    for operate in (min, max, operator.lt, operator.ge, operator.floordiv, operator.mod, operator.mul):
        for pair in ((x, y), (y, x)):
            with contextlib.suppress(TypeError):
                result = operate(*pair)
                assert all(at(result, *turn) == operate(*(at(each, *turn) for each in pair)) for turn in turns)


def test_what_is_affine_is_exact():
    rows = Varying(100, (Term(1, -32, 3),))
    assert -rows == Varying(-100, (Term(1, 32, 3),)) and rows // 16 == Varying(6, (Term(1, -2, 3),))
    assert min(rows, 100) == rows and min(rows, 35) == 35
    for operate in (min, operator.floordiv, operator.rshift):
        with pytest.raises(TypeError, match="from 36 to 100"):
            operate(rows, 50)


@given(st.integers(0, 50), st.integers(1, 12), st.booleans())
def test_panels_cover_a_length_in_order_with_one_repeat(cpu, length, width, backwards):
    yielded = list(panels(steps := cpu.recorder(False), length, width, backwards))
    taken = [
        (at(start, turn), size)
        for start, size in yielded
        for turn in range(start.terms[0].turns if isinstance(start, Varying) else 1)
    ]
    expected = [(start, min(width, length - start)) for start in range(0, length, width)]
    assert taken == expected[:: -1 if backwards else 1] and len(yielded) <= 2 and len(steps.steps) <= 1
