"""A plan's steps in the runner's form. A plan and all that are bound from it share one program."""

import weakref
from collections.abc import Callable, Sequence

from .._ffi import ffi, lib
from .buffers import Buffer
from .builder import ALIGNMENT, Builder
from .encoding import Encoded, check
from .pool import Pool
from .steps import Call, Repeat, walk


class Program:
    def __init__(self, pool: Pool, builder: Builder, buffers: Sequence[Buffer], is_host: bool, batch: int = 1) -> None:
        """With a `batch` above 1, which is the length of each batched buffer, it also serves fewer."""
        self.batch, self._pool = batch, pool
        self.narrowed: Callable[[int], Program] | None = None  # the same work, for so many multiprocessors
        self.steps = tuple(builder.steps)
        self.buffers = tuple(buffers)
        # The runner aligns the workspace, so the caller's may start anywhere.
        self.workspace_bytes = builder.workspace_bytes + ALIGNMENT - 1 if builder.workspace_bytes else 0
        self.sizes = {buffer.name: buffer.nbytes for buffer in buffers} | {"workspace": self.workspace_bytes}
        every_step = walk(self.steps)
        self.blocks_host = is_host or any(
            type(step) is Call and (step.family.blocks_host or step.may_wait) for step in every_step
        )
        repeats = [step for step in every_step if type(step) is Repeat and step.strands > 1]

        steps, setup, teardown = Encoded(self.steps), Encoded(builder.setup), Encoded(builder.teardown)
        checks = [
            (
                self.sizes[b.name],
                b.byte_strides[0] if self.is_batched(b) else 0,
                b.alignment,
                b.is_written,
                b.is_gapless,
                b.optional,
            )
            for b in buffers
        ]
        c_buffers = ffi.new("vs_buffer[]", [*checks, (self.workspace_bytes, 0, 1, True, True, False)])
        self.c = ffi.new(
            "vs_program *",
            {
                "pool": pool.c,
                "steps": steps.steps,
                "step_count": steps.count,
                "setup": setup.steps,
                "setup_count": setup.count,
                "teardown": teardown.steps,
                "teardown_count": teardown.count,
                "buffers": c_buffers,
                "buffer_count": len(buffers),
                "batch": batch,
                # A graph holds on to a program by its frame, so one that keeps memory on the device needs a frame.
                "host_bytes": builder.host_bytes or int(bool(builder.kept)),
                "pins_host": builder.pins_host,
                "strands": max((repeat.strands for repeat in repeats), default=1),
                "handles": builder.handles,
                "capturable": not self.blocks_host,
                "together": builder.together,
            },
        )
        weakref.finalize(
            self, pool.close_program, self.c, (steps, setup, teardown, c_buffers, builder.kept)
        ).atexit = False
        pool.close_retired()
        if builder.pins_host:
            pool.free_deferred()
        check(lib.vs_program_open(self.c))
        self._handles = [(builder.handles, 1)] * bool(builder.handles) + [
            (each.handles, each.strands) for each in repeats
        ]
        self.warm()

    def warm(self) -> None:
        """Has the pool make the handles that a run will want."""
        for kinds, strands in self._handles:
            self._pool.warm(kinds, strands)

    def is_batched(self, buffer: Buffer) -> bool:
        return self.batch > 1 and buffer.shape[0] == self.batch

    def buffers_for(self, batch: int) -> tuple[Buffer, ...]:
        if batch == self.batch:
            return self.buffers
        return tuple(b._replace(shape=(batch, *b.shape[1:])) if self.is_batched(b) else b for b in self.buffers)
