"""The default algorithms on large matrices, which are made and judged on the device."""

import pytest

import vendorsolve as vs
from benchmarks.cases import Case
from vendorsolve.verify.residuals import LIMIT

torch = pytest.importorskip("torch")
on_device = pytest.importorskip("benchmarks.on_device")

KINDS = {
    "general": ("getrf", "inverse", "trsm", "qr", "gesvd"),
    "hermitian": ("syevd",),
    "definite": ("potrf", "potri"),
}


def ratios_of_families(device, dtype, n, kind):
    named = on_device.hard_matrices(dtype, n, kind)
    return {
        f"{operation} {name}": on_device.worst_ratio(operation, inputs, on_device.Run(device, operation, inputs)())
        for operation in KINDS[kind]
        for name, inputs in on_device.hard_inputs(operation, named)
    }


@pytest.mark.parametrize("dtype", ["f32", "c128"])
@pytest.mark.parametrize("operation", on_device.OPERATIONS)
def test_the_judge_passes_lapack_and_fails_a_narrower_type(operation, dtype):
    inputs = on_device.inputs_of_case(Case.named(f"{operation} {dtype} 2x60x60"))
    outputs = on_device.Run(vs.device("cpu"), operation, inputs)()
    assert on_device.worst_ratio(operation, inputs, outputs) <= LIMIT
    halved = {torch.float32: torch.bfloat16, torch.float64: torch.float32, torch.complex128: torch.complex64}
    rounded = {name: x.to(halved.get(x.dtype, x.dtype)).to(x.dtype) for name, x in outputs.items()}
    assert on_device.worst_ratio(operation, inputs, rounded) > LIMIT


@pytest.mark.parametrize("kind", KINDS)
def test_lapack_passes_on_the_families_that_pytorch_makes(kind):
    ratios = ratios_of_families(vs.device("cpu"), "complex64", 50, kind)
    assert len(ratios) > 15 and max(ratios.values()) <= LIMIT


@pytest.mark.large
@pytest.mark.stress
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_every_family_at_order_6000(gpu, dtype, kind, record_property):
    with torch.device("cuda"):
        ratios = ratios_of_families(gpu, dtype, 6000, kind)
    record_property("ratios", ratios)
    assert not {name: ratio for name, ratio in ratios.items() if ratio > LIMIT}


@pytest.mark.large
@pytest.mark.stress
@pytest.mark.parametrize("operation", ["getrf", "syevd"])
def test_order_32768(gpu, operation, record_property):
    with torch.device("cuda"):
        inputs = on_device.inputs_of_case(Case.named(f"{operation} f32 1x32768x32768"))
        ratio = on_device.worst_ratio(operation, inputs, on_device.Run(gpu, operation, inputs)())
    torch.cuda.empty_cache()
    record_property("ratio", ratio)
    assert ratio <= LIMIT
