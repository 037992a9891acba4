"""Imports each named library in turn and has it load its vendor libraries; then uses all of them with vendorsolve."""

import importlib
import sys

import numpy as np

A = np.eye(200, dtype=np.float32) * 4 + 0.01


def upload(name):
    module = importlib.import_module(name)
    return {"torch": lambda a: module.from_numpy(a).cuda(), "jax": lambda a: module.numpy.asarray(a)}.get(
        name, lambda a: module.asarray(a)
    )(A)


def assert_inverse(x):
    np.testing.assert_allclose(A @ np.array(x.tolist()), np.eye(len(A)), atol=1e-4)


def main(names):
    for name in names:
        module = importlib.import_module(name)
        if name == "vendorsolve":
            module.getrf(module.device("cuda:0"), A.dtype, 200, 200, algorithm="blocked")
        else:
            assert_inverse((module.numpy if name == "jax" else module).linalg.inv(upload(name)))
    for name in names:
        if name != "vendorsolve":
            adapter = importlib.import_module("vendorsolve.jax" if name == "jax" else "vendorsolve.linalg")
            assert_inverse(adapter.inv(upload(name)))
        print(name)


if __name__ == "__main__":
    main(sys.argv[1:])
