"""Turns signatures into C and Python text. The decisions are here; the templates lay them out."""

import keyword
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import jinja2

from .model import ROOT, UNTYPED, CodegenError, Library, Member, Parameter, Prototype, Signatures

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(ROOT / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
POINTER_BYTES = 8
FLOAT_TYPES = {"float32": "float", "float64": "double"}


def is_pointer(kind: str) -> bool:
    return kind == "pointer" or kind.endswith("*")


def c_type(kind: str) -> str:
    """A type that is passed just as the header's is, and needs no header."""
    if is_pointer(kind):
        return "void *"
    return "void" if kind == "void" else FLOAT_TYPES.get(kind, f"{kind}_t")


def word_member(kind: str) -> str:
    """The member of `vs_word` that carries a kind."""
    if is_pointer(kind):
        return "pointer"
    return kind if kind in FLOAT_TYPES else "integer"


def number_size(kind: str) -> int:
    return int("".join(filter(str.isdigit, kind))) // 8


def member_check(member: Member, struct: str) -> str:
    """A C condition that holds if the header has the member where, and of the kind, that is recorded."""
    declared = Parameter(member.path, f"__typeof__((({struct} *)0)->{member.path})", member.kind)
    return f"__builtin_offsetof({struct}, {member.path}) == {member.offset} && {kind_check(declared)}"


def kind_check(parameter: Parameter) -> str:
    """A C condition that holds if the header's type is of the recorded kind."""
    ctype, kind = parameter.ctype, parameter.kind
    if kind == "void":
        return f"__builtin_types_compatible_p({ctype}, void)"
    if kind == "pointer":
        return f"IS_POINTER({ctype})"
    if kind.startswith("struct "):
        return f"__builtin_types_compatible_p({ctype}, {kind.removeprefix('struct ')})"
    size = number_size(kind)
    if kind.startswith("complex") and not kind.endswith("*"):
        return f"sizeof({ctype}) == {size}"
    if kind.endswith("*"):
        return f"IS_POINTER({ctype}) && sizeof(*({ctype})0) == {size}"
    family = "FLOAT" if kind in FLOAT_TYPES else "UNSIGNED" if kind.startswith("u") else "SIGNED"
    return f"IS_{family}({ctype}) && sizeof({ctype}) == {size}"


TEMPLATES.filters.update(
    c_type=c_type, word_member=word_member, kind_check=kind_check, member_check=member_check, repr=repr
)

Shape = tuple[str, ...]  # the kinds of the result and the parameters, as they are passed


def shape_of(prototype: Prototype) -> Shape:
    return tuple("pointer" if is_pointer(p.kind) else p.kind for p in (prototype.result, *prototype.parameters))


def thunk_numbers(libraries: Sequence[Library]) -> dict[Shape, int]:
    """Routines that are called alike share a thunk."""
    shapes = {shape_of(routine) for library in libraries for routine in library.signatures().routines.values()}
    return {shape: number for number, shape in enumerate(sorted(shapes))}


def thunks(libraries: Sequence[Library]) -> str:
    return TEMPLATES.get_template("thunks.c.j2").render(shapes=list(thunk_numbers(libraries)))


def layouts(library: Library) -> str:
    """A C header with the scanned members of each structure, and padding for the others."""

    def with_gaps(members: Sequence[Member]) -> Iterator[tuple[int, Member]]:
        end = 0
        for member in sorted(members, key=lambda member: member.offset):
            yield member.offset - end, member
            end = member.offset + (POINTER_BYTES if member.kind == "pointer" else number_size(member.kind))

    signatures = library.signatures()
    structs = {name: list(with_gaps(members)) for name, members in signatures.structs.items()}
    return TEMPLATES.get_template("layouts.h.j2").render(library=library, signatures=signatures, structs=structs)


def cdef(*headers: str) -> str:
    """cffi reads the project's own headers, less their preprocessor lines."""
    declarations = [line for header in headers for line in header.splitlines() if not line.startswith("#")]
    return TEMPLATES.get_template("cdef.h.j2").render(declarations=declarations)


def header_check(library: Library, signatures: Signatures) -> str:
    return TEMPLATES.get_template("header_check.c.j2").render(library=library, signatures=signatures)


@dataclass(frozen=True)
class Variant:
    """One symbol of a family, as the run time describes it."""

    symbol: str
    thunk: int
    failure: str
    result: str
    parameters: list[tuple[str, str, bool]]  # name, kind, whether it must point to the device


@dataclass(frozen=True)
class Dispatcher:
    name: str
    variants: dict[str, Variant]
    shared: dict[str, str]  # name -> annotation, of what every precision takes
    extra: dict[str, str]  # likewise, of what only some take
    returns: str
    blocks_host: bool

    @property
    def typed(self) -> bool:
        return UNTYPED not in self.variants


def annotation(kind: str) -> str:
    if is_pointer(kind):
        return "Pointer"
    return "float" if kind in FLOAT_TYPES else "int | str" if kind == "int8" else "int"


def union(annotations: Sequence[str]) -> str:
    return " | ".join(dict.fromkeys(annotations))


def dispatcher(library: Library, name: str, routines: Mapping[str, Prototype], numbers: dict[Shape, int]) -> Dispatcher:
    symbols = library.families[name]
    model = routines[symbols.get("float64") or next(iter(symbols.values()))]
    variants = {}
    for dtype, symbol in symbols.items():
        routine = routines[symbol]
        # Headers name one parameter differently by precision (`devInfo`, `info`): float64's name stands.
        # But complex geev has as many parameters as the real one, and other ones.
        alike = [is_pointer(p.kind) for p in routine.parameters] == [is_pointer(p.kind) for p in model.parameters]
        named = model if alike else routine
        parameters = [
            (p.name + "_" * keyword.iskeyword(p.name), own.kind, is_on_device(library, name, p.name, own))
            for p, own in zip(named.parameters, routine.parameters, strict=True)
        ]
        failure = {library.status: "status", library.info: "info"}.get(routine.result.ctype, "never")
        variants[dtype] = Variant(symbol, numbers[shape_of(routine)], failure, routine.result.kind, parameters)

    annotations: dict[str, list[str]] = {}
    for variant in variants.values():
        for parameter, kind, _ in variant.parameters:
            annotations.setdefault(parameter, []).append(annotation(kind))
    if "dtype" in annotations and UNTYPED not in variants:
        raise CodegenError(f"{library.name}.{name} has a parameter named dtype")
    results = [
        "None" if v.failure == "status" or v.result == "void" else annotation(v.result) for v in variants.values()
    ]
    return Dispatcher(
        name,
        variants,
        shared={p: union(types) for p, types in annotations.items() if len(types) == len(variants)},
        extra={p: union([*types, "None"]) for p, types in annotations.items() if len(types) < len(variants)},
        returns=union(results),
        blocks_host=name in library.blocks_host,
    )


def is_on_device(library: Library, family: str, name: str, parameter: Parameter) -> bool:
    to_data = parameter.kind.endswith("*") or parameter.ctype.endswith(("void *", "*const *", "* *"))
    return to_data and library.host_pointers is not None and not {name, f"{family}.{name}"} & {*library.host_pointers}


def dispatchers(libraries: Sequence[Library]) -> dict[str, str]:
    """The source of each module of `vendorsolve.raw`."""
    numbers = thunk_numbers(libraries)
    modules = {}
    for library in (library for library in libraries if library.families):
        signatures = library.signatures()
        modules[library.name] = TEMPLATES.get_template("dispatchers.py.j2").render(
            library=library,
            signatures=signatures,
            dispatchers=[dispatcher(library, name, signatures.routines, numbers) for name in library.families],
        )
    return modules
