"""The single-precision product on float16 tensor cores. kernels/large/split.cu says how it keeps its accuracy."""

from dataclasses import replace
from typing import NamedTuple

from ...kernels import Module, constants
from ...planning.algorithm import Algorithm, Standing, require
from ...planning.launches import GpuRecorder, Launch, Limits
from ...planning.problems import Gemm
from ...planning.tasks import Task
from ...planning.views import ALL, Band, View
from ...planning.wrappers import chunked
from ...runtime.builder import ceil_div, ceil_log
from ...runtime.dtypes import DType, is_complex, name_of, real_of
from ...runtime.steps import Address
from ...runtime.varying import Term, Varying, shifted_down
from ...tuning import shapes

[LINES] = constants("large/split.cu", "LINES")
SHALLOWEST, DEEPEST = 512, 4096  # real terms that are split at once: powers of two, and whole chunks


def require_offered(dtype: DType, limits: Limits) -> None:
    require(real_of(dtype).itemsize == 4, f"dtype is {name_of(dtype)}; it takes float32 or complex64")
    require(limits.has_warpgroups, "it needs the tensor cores of an H100 or its like")


class Pieces(NamedTuple):
    """A factor that has been split, in scratch."""

    slabs: Address
    tiles: int
    chunks: int
    lines: int  # of the factor, in a tile
    tile_bytes: int

    @classmethod
    def of(
        cls, steps: GpuRecorder, module: Module, x: View, depth: int, conjugated: bool, is_doubled: bool,
        only_if: Address | None,
    ) -> "Pieces":  # fmt: skip
        """Of x's rows, as far as `depth` columns."""
        chunk, slabs, parts = map(module.constant, ("CHUNK", "SLABS", "PARTS"))
        lines = LINES // parts if is_doubled else LINES
        tiles, chunks = ceil_div(x.rows, lines), ceil_div(min(int(x.cols), depth) * parts, chunk)
        tile_bytes = chunks * slabs * module.size_of("Slab")
        pieces = cls(steps.scratch(x.batch * (tiles * tile_bytes)), tiles, chunks, lines, tile_bytes)
        threads, shared = module.constant("SPLITTING_THREADS"), module.size_of("SplittingShared")
        task: Task = {
            "rows": x.rows, "cols": x.cols, "conjugated": conjugated, "is_doubled": is_doubled, "x": x,
            "to": pieces.fields, "only_if": only_if,
        }  # fmt: skip
        steps.launch(Launch(module, "split", (tiles, chunks, x.batch), threads, shared), task)
        return pieces

    @property
    def fields(self) -> Task:
        return {"slabs": self.slabs, "tiles": self.tiles, "chunks": self.chunks}

    def from_line(self, first: int) -> "Pieces":
        assert first % self.lines == 0
        return self._replace(slabs=self.slabs.moved(first // self.lines * self.tile_bytes))


class Product(NamedTuple):
    """A product whose factors have been split, so that its parts can be multiplied one after another."""

    p: Gemm
    band: Band  # of `c`; no other element is touched
    module: Module
    a: Pieces
    b: Pieces
    is_transposed: bool  # whether the members above are those of the transposed problem
    only_if: Address | None  # of a number on the device. If it is 0, the launches end at once

    @classmethod
    def of(cls, p: Gemm, steps: GpuRecorder, depth: int, band: Band = ALL, only_if: Address | None = None) -> "Product":
        """It leaves out the terms past `depth`."""
        if is_transposed := p.c.runs_along_rows:  # a wavefront stores whole sectors only down a column
            p, band = p.transposed(), band.T
        module = Module.of("large/split", p.dtype, steps.limits.wave)
        a = Pieces.of(steps, module, p.a, depth, p.conjugate_a, is_doubled=False, only_if=only_if)
        is_same = p.a == p.b.T and not is_complex(p.dtype)
        b = a if is_same else Pieces.of(steps, module, p.b.T, depth, p.conjugate_b, is_doubled=True, only_if=only_if)
        return cls(p, band, module, a, b, is_transposed, only_if)

    def columns(self, first: int, count: int) -> "Product":
        """`first` must be at the edge of a tile."""
        p, (lowest, highest) = self.p, self.band
        if self.is_transposed:
            p = p.transposed().columns(first, count).transposed()
            return self._replace(p=p, band=Band(lowest - first, highest - first), a=self.a.from_line(first))
        p = p.columns(first, count)
        return self._replace(p=p, band=Band(lowest + first, highest + first), b=self.b.from_line(first))

    def multiply(self, steps: GpuRecorder, most_blocks: int, tickets: Address | None = None) -> None:
        """Launches that have the same `tickets`, a counter that starts at 0, share the work."""
        p, module = self.p, self.module
        task: Task = {
            "m": p.c.rows, "n": p.c.cols, "k": p.a.cols, "batch": p.batch, **self.band._asdict(), "a": self.a.fields,
            "b": self.b.fields, "c": p.c, "source": p.source, "alpha": p.alpha, "beta": p.beta,
            "tickets": tickets, "only_if": self.only_if,
        }  # fmt: skip
        tiles = ceil_div(p.c.rows, self.a.lines) * ceil_div(p.c.cols, self.b.lines) * int(p.batch)
        grid = min(tiles, most_blocks), 1, 1
        steps.launch(Launch(module, "multiply_split", grid, module.constant("THREADS"), module.size_of()), task)


def _depth(p: Gemm) -> int:
    """The terms to split at once. Their pieces take at most half the room of the largest operand, if that is large."""
    parts, largest = 1 + is_complex(p.dtype), max(view.matrix_bytes for view in (p.a, p.b, p.c))
    fitting = largest // 2 // (4 * parts * (int(p.c.rows) + int(p.c.cols)))
    return min(max(1 << ceil_log(fitting + 1) >> 1, SHALLOWEST), DEEPEST) // parts


def gemm(p: Gemm, steps: GpuRecorder) -> None:
    require_offered(p.dtype, steps.limits)
    m, n, k, deepest = p.c.rows, p.c.cols, p.a.cols, _depth(p)

    def multiply(p: Gemm) -> None:
        with steps.scope():
            Product.of(p, steps, deepest).multiply(steps, steps.limits.together)
            require(steps.top <= steps.allowance, "its pieces would take too much workspace")

    multiply(p)
    if int(k) > deepest:
        with steps.repeat(turns := shifted_down(k - 1, ceil_log(deepest))) as depth:
            start = Varying(deepest, (Term(depth, deepest, int(turns)),))
            a, b = p.a.block(m, k - start, left=start), p.b.block(k - start, n, top=start)
            multiply(replace(p, a=a, b=b, source=p.c, beta=1))


def is_chosen(p: Gemm, steps: GpuRecorder) -> bool:
    return steps.limits.can_split(p.dtype) and steps.candidates(p)[0].name == "split"


def standing(p: Gemm, limits: Limits) -> Standing:
    """Times of square products say nothing of a shallow or a narrow one."""
    return Standing.USUAL if shapes.splitting_pays(p, LINES, limits) else Standing.LAST_RESORT


ALGORITHMS = {
    "gemm": (Algorithm("split", chunked(gemm), is_own_kernel=True, takes_varying_sizes=True, standing=standing),)
}
