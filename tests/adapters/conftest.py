from types import SimpleNamespace

import numpy as np
import pytest

from ..conftest import open_device


@pytest.fixture(scope="module", params=["numpy-cpu", "torch-cpu", "torch-cuda", "cupy-cuda"])
def library(request):
    """`put` makes the library's array with the same strides, and `get` goes back."""
    name, kind = request.param.split("-")
    open_device(kind, request.config)
    module = pytest.importorskip(name)

    def put(array):
        order = np.argsort([-stride for stride in array.strides], kind="stable").tolist()
        stored, back = array.transpose(order).copy(), np.argsort(order).tolist()
        return (
            module.from_numpy(stored).to(kind).permute(back)
            if name == "torch"
            else module.array(stored).transpose(back)
        )

    def get(array):
        assert type(array).__module__ == name and (name != "torch" or array.device.type == kind)
        return array.cpu().numpy() if name == "torch" else array.get() if name == "cupy" else np.asarray(array)

    return SimpleNamespace(name=name, module=module, put=put, get=get)


@pytest.fixture(params=["cpu", "cuda"])
def platform(request):
    """JAX's default device, with double precision."""
    jax = pytest.importorskip("jax")
    open_device(request.param, request.config)
    jax.config.update("jax_enable_x64", True)
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param


@pytest.fixture(scope="module", params=["cpu", "cuda"])
def kind(request):
    """Of PyTorch's device."""
    open_device(request.param, request.config)
    return request.param
