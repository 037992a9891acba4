"""What test_jax.py runs in processes of their own, since JAX's devices and cache are set at its start."""

import re
import sys

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import vendorsolve.jax as vj

A = np.random.default_rng(0).random((8, 4, 4), np.float32) + 4 * np.eye(4, dtype=np.float32)
BATCH = PartitionSpec("batch")


def work(linalg, a):
    gradient = jax.grad(lambda a: (linalg.solve(a, a.mT) ** 2).sum() + linalg.solve(a, A[0]).sum())(a)
    return linalg.inv(a) + gradient + linalg.svdvals(a)[..., None] + linalg.solve(A[0], a)


def own_work(_, a):
    """Of JAX's functions, those that can themselves be traced on an explicit mesh."""
    lax, gram = jax.lax.linalg, a @ a.mT
    values = lax.svd(a, compute_uv=False) + lax.eigh(gram)[1]
    return (
        lax.triangular_solve(lax.cholesky_p.bind(gram), a, lower=True) + lax.lu(a)[0] + lax.qr(a)[1] + values[..., None]
    )


def cached(folder):
    hits = []
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_num_cpu_devices", 2)
    jax.monitoring.register_event_listener(lambda event, **_: hits.append(event.endswith("cache_hits")))
    a = jax.device_put(A, NamedSharding(jax.sharding.Mesh(jax.devices(), ("batch",)), BATCH))
    np.testing.assert_allclose(np.asarray(jax.jit(vj.inv)(a)), np.linalg.inv(A), atol=1e-6)
    print(sum(hits), "hits")


def solve_in_place(kinds, is_installed):
    """Prints the batches that were planned for, but for the one matrix that all share."""
    compute = own_work if is_installed else work
    expected, batches, planned = (
        np.asarray(jax.jit(lambda a: compute(jax.numpy.linalg, a))(A)),
        set(),
        vj.requests.planned,
    )
    if is_installed:
        vj.install(["cpu"])
    vj.requests.planned = lambda text, device, batch, lean: batches.add(batch) or planned(text, device, batch, lean)
    for kind in kinds:
        mesh = jax.make_mesh((4,), ("batch",), (AxisType.Explicit if kind == "explicit" else AxisType.Auto,))
        a = jax.make_array_from_callback(A.shape, NamedSharding(mesh, BATCH), A.__getitem__)

        def function(a):
            return compute(vj, a)

        if kind == "manual":
            function = jax.shard_map(function, mesh=mesh, in_specs=BATCH, out_specs=BATCH)
        with jax.set_mesh(mesh):
            compiled = jax.jit(function).lower(a).compile()
        assert not re.search("all-gather|all-to-all|all-reduce|collective-permute", compiled.as_text()), kind
        for shard in compiled(a).addressable_shards:
            assert len(shard.data) == 2
            np.testing.assert_allclose(shard.data, expected[shard.index], atol=1e-4)
    print("batches", sorted(batches - {1}))


def sharded(is_installed):
    jax.config.update("jax_num_cpu_devices", 4)
    solve_in_place(["auto", "explicit", "manual"], is_installed)


def distributed(port, rank, is_installed):
    jax.config.update("jax_num_cpu_devices", 2)
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address, 2, int(rank), coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
    solve_in_place(["auto"], is_installed)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
