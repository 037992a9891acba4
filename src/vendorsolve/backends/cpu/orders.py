"""`sizes="device"` on the CPU: each matrix's order is read just before LAPACK gets it."""

from functools import partial

from ...kernels import constants
from ...planning.algorithm import Algorithm
from ...planning.problems import Batched
from ...planning.tasks import Task, bind
from ...raw import host
from ...runtime.steps import PACK, Load, Loaded
from .recorder import CpuRecorder, host_header

[BAD_ORDER] = constants("small/sizes.cuh", "BAD_ORDER")
TAKING_ORDERS = ("getrf", "getrs", "potrf", "potrs", "trsm", "syevd", "gesvd")


def _record(algorithm: Algorithm, p: Batched, steps: CpuRecorder) -> None:
    if not p.orders:
        return algorithm.record(p, steps)
    with steps.each(p) as p:
        assert p.orders
        order, info = steps.host_scratch(8), getattr(p, "info", None)
        task: Task = {
            "given": p.orders.address, "most": p.a.rows, "order": order, "info": info and info.address,
            "code": BAD_ORDER,
        }  # fmt: skip
        steps.call_packed(host.take_order, bind(host_header(), "vs_take_order", task), task=PACK)
        if p.a.rows:
            with steps.unless_zero(Load(order)):
                algorithm.record(p.of_order(Loaded(p.a.rows, Load(order))), steps)


def with_orders(algorithm: Algorithm) -> Algorithm:
    return algorithm._replace(record=partial(_record, algorithm), takes_orders=True)
