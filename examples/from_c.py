"""Plan in Python, and run from C: compiles from_c.c, and hands it a plan's entry."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import vendorsolve as vs

N, COUNT = 4, 100

with tempfile.TemporaryDirectory() as folder:
    source, built = Path(__file__).with_suffix(".c"), Path(folder, "from_c.so")
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{vs.get_include()}", source, "-o", built], check=True)
    factor_each = ctypes.CDLL(str(built)).factor_each
factor_each.argtypes = [*[ctypes.c_void_p] * 4, ctypes.c_int, ctypes.c_int, ctypes.c_void_p]

plan = vs.potrf(vs.device("cpu"), np.float64, N, order="C")  # it must live as long as C uses it
roots = np.random.default_rng(0).random((COUNT, N, N)) + np.eye(N)
a = roots @ roots.swapaxes(1, 2)
factors, info, work = a.copy(), np.empty(COUNT, np.int32), np.empty(plan.workspace_bytes, np.uint8)

status = factor_each(*plan.c_entry, factors.ctypes.data, info.ctypes.data, N, COUNT, work.ctypes.data)
print(f"status {status}, error {np.abs(np.tril(factors) - np.linalg.cholesky(a)).max():.1e}")
