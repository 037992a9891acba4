"""The residuals that every other test leans on can fail."""

import pytest

from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.verify.residuals import LIMIT

from .ops.test_conformance import SIZES, middling
from .running import destroyed, sample, solved


@pytest.mark.parametrize("spoil", [lambda x: x * 1.001, lambda x: x * float("nan")])
@pytest.mark.parametrize("operation", SIZES)
def test_one_wrong_element_in_any_output_shows(cpu, operation, spoil):
    sizes = middling(operation)
    inputs = sample(operation, "complex128", sizes)
    _, outputs = solved(cpu, operation, inputs, sizes)[0]
    for name in outputs.keys() - {"info", "ipiv", "rank"} - destroyed(operation, "complex128", sizes):
        wrong, place = outputs[name].copy(), (2, 0, 0)[: outputs[name].ndim]
        wrong[place] = spoil(wrong[place])
        assert OPERATIONS[operation].judge(inputs, outputs | {name: wrong}) > LIMIT, name
