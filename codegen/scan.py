"""Reads prototypes and enums from real headers, with libclang."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clang.cindex import CursorKind, Diagnostic, Index, StorageClass, TypeKind

from . import toolchain
from .model import CodegenError, Library, Member, Parameter, Prototype, Signatures

SIGNED = (TypeKind.SCHAR, TypeKind.SHORT, TypeKind.INT, TypeKind.LONG, TypeKind.LONGLONG)
UNSIGNED = (TypeKind.BOOL, TypeKind.UCHAR, TypeKind.USHORT, TypeKind.UINT, TypeKind.ULONG, TypeKind.ULONGLONG)
CHARACTERS = (TypeKind.CHAR_S, TypeKind.CHAR_U)  # the platform decides the sign; the letters are ASCII
FLOATS = (TypeKind.FLOAT, TypeKind.DOUBLE)


def scan(library: Library, include_dirs: Sequence[Path], newer_dirs: Sequence[Path] = ()) -> Signatures:
    """Optional routines that the headers lack come from those in `newer_dirs`."""
    declarations, newer_version = parse(library, include_dirs), ""
    if newer_dirs and (lacking := library.optional_symbols - declarations.keys()):
        declarations |= {name: found for name, found in parse(library, newer_dirs).items() if name in lacking}
        newer_version = toolchain.header_version(library, newer_dirs)
    if missing := [name for name in (*library.symbols, *library.enums, *library.structs) if name not in declarations]:
        raise CodegenError(f"{', '.join(library.headers)} do not declare {', '.join(missing)}")

    functions = [declarations[symbol] for symbol in library.symbols]
    types = [declarations[name].type for name in library.enums]
    for function in functions:
        types += [function.result_type, *(argument.type for argument in function.get_arguments())]
    enums: dict[str, dict[str, int]] = {}
    for ctype in types:
        if ctype.get_canonical().kind == TypeKind.ENUM:
            enums.setdefault(bare_name(ctype), enum_values(ctype))
    macros = toolchain.macros(library, include_dirs)
    return Signatures(
        version=toolchain.header_version(library, include_dirs),
        defines={
            name: integer_macro(macros[name]) if name in macros else declarations[name].enum_value
            for name in library.defines
        },
        enums=dict(sorted(enums.items())),
        routines={function.spelling: prototype(function) for function in functions},
        newer_version=newer_version,
        structs={
            name: tuple(member(declarations[name].type, path) for path in paths)
            for name, paths in library.structs.items()
        },
    )


def scan_catalogue(library: Library, include_dirs: Sequence[Path]) -> Signatures:
    """Every function and enum with the library's prefix, the other enums used, and the structures passed by value."""
    routines, enums, unbound = {}, {}, {}
    structs: dict[str, tuple[Member, ...]] = {}
    for name, function in parse(library, include_dirs).items():
        if not name.startswith(library.prefix):
            continue
        if function.kind == CursorKind.TYPEDEF_DECL and function.type.get_canonical().kind == TypeKind.ENUM:
            enums[name] = enum_values(function.type)
        if function.kind != CursorKind.FUNCTION_DECL:
            continue
        types = [function.result_type, *(argument.type for argument in function.get_arguments())]
        try:
            if function.storage_class == StorageClass.STATIC:
                raise CodegenError("it is defined in the header, and is not in the library")
            if function.type.kind == TypeKind.FUNCTIONPROTO and function.type.is_function_variadic():
                raise CodegenError("it takes a variable number of arguments")
            if "noreturn" in function.type.spelling:
                raise CodegenError("it ends the process")
            structs |= {bare_name(ctype): whole_struct(ctype) for ctype in types if is_struct(ctype)}
            routines[name] = prototype(function, by_value=True)
        except CodegenError as reason:
            unbound[name] = str(reason)
        for ctype in (each.get_pointee() if each.kind == TypeKind.POINTER else each for each in types):
            if ctype.get_canonical().kind == TypeKind.ENUM:
                enums[bare_name(ctype)] = enum_values(ctype)
    version = toolchain.header_version(library, include_dirs)
    return Signatures(version, {}, dict(sorted(enums.items())), routines, structs=structs, unbound=unbound)


def bare_name(ctype: Any) -> str:
    return str(ctype.spelling.removeprefix("const ").removeprefix("enum "))


def is_struct(ctype: Any) -> bool:
    return bool(ctype.get_canonical().kind == TypeKind.RECORD and not is_pair_of_floats(ctype.get_canonical()))


def whole_struct(ctype: Any) -> tuple[Member, ...]:
    """ctypes lays out numbers and pointers as C does, if nothing packs or aligns them otherwise."""
    record, members, end = ctype.get_canonical(), [], 0
    for field in record.get_fields():
        if field.is_bitfield() or field.type.get_canonical().kind in (TypeKind.RECORD, TypeKind.CONSTANTARRAY):
            raise CodegenError(f"{ctype.spelling}, which it passes by value, has a member that is no plain number")
        members.append(found := member(ctype, field.spelling))
        if found.offset != end + -end % field.type.get_size():
            raise CodegenError(f"{ctype.spelling}, which it passes by value, is a union or is packed")
        end = found.offset + field.type.get_size()
    return tuple(members)


def parse(library: Library, include_dirs: Sequence[Path]) -> dict[str, Any]:
    """The headers' declarations by name. Any error fails the scan: clang guesses on after one."""
    options = ["-xc", *(f"-I{folder}" for folder in (*include_dirs, toolchain.compiler_include_dir()))]
    unit = Index.create().parse("scan.c", args=options, unsaved_files=[("scan.c", library.includes)])
    if errors := [str(note) for note in unit.diagnostics if note.severity >= Diagnostic.Error]:
        raise CodegenError("\n".join(errors))
    wanted = (CursorKind.FUNCTION_DECL, CursorKind.TYPEDEF_DECL)
    found = [cursor for cursor in unit.cursor.get_children() if cursor.kind in wanted]
    for enum in (cursor for cursor in unit.cursor.get_children() if cursor.kind == CursorKind.ENUM_DECL):
        found += enum.get_children()
    return {cursor.spelling: cursor for cursor in found}


def member(ctype: Any, path: str) -> Member:
    bits = 0
    for name in path.split("."):
        fields = {field.spelling: field for field in ctype.get_canonical().get_fields()}
        if name not in fields:
            raise CodegenError(f"{ctype.spelling} has no member {name}")
        ctype, bits = fields[name].type, bits + fields[name].get_field_offsetof()
    kind = parameter(path, ctype).kind
    return Member(path, bits // 8, "pointer" if kind.endswith("*") else kind)


def integer_macro(text: str) -> int:
    """A literal, or one shifted by another."""
    value, _, shift = text.strip("() ").partition("<<")
    return int(value.strip("UL "), 0) << int(shift or "0", 0)


def enum_values(ctype: Any) -> dict[str, int]:
    members = ctype.get_canonical().get_declaration().get_children()
    return {member.spelling: member.enum_value for member in members if member.kind == CursorKind.ENUM_CONSTANT_DECL}


def prototype(function: Any, by_value: bool = False) -> Prototype:
    """`by_value` allows complex numbers and structures, which a thunk cannot pass."""
    parameters = (
        parameter(argument.spelling or f"argument{position}", argument.type, by_value)
        for position, argument in enumerate(function.get_arguments())
    )
    return Prototype(parameter("return", function.result_type, by_value), tuple(parameters))


def parameter(name: str, ctype: Any, by_value: bool = False) -> Parameter:
    canonical = ctype.get_canonical()
    if canonical.kind in (TypeKind.INCOMPLETEARRAY, TypeKind.CONSTANTARRAY):
        return Parameter(name, f"{ctype.element_type.spelling} *", pointer_kind(canonical.element_type))
    if canonical.kind == TypeKind.POINTER:
        return Parameter(name, ctype.spelling, pointer_kind(canonical.get_pointee()))
    kind = "void" if canonical.kind == TypeKind.VOID else number_kind(canonical)
    kind = f"struct {bare_name(ctype)}" if is_struct(ctype) else kind
    if kind is None or kind == "float128" or (kind.startswith(("complex", "struct")) and not by_value):
        raise CodegenError(f"{name} is a {ctype.spelling}, which cannot be passed by value")
    return Parameter(name, ctype.spelling, kind)


def pointer_kind(pointee: Any) -> str:
    kind = number_kind(pointee.get_canonical())
    return f"{kind}*" if kind else "pointer"


def number_kind(ctype: Any) -> str | None:
    """NumPy's name for a C type, if it has one."""
    if ctype.kind in (*SIGNED, *CHARACTERS, TypeKind.ENUM):
        return f"int{8 * ctype.get_size()}"
    if ctype.kind in UNSIGNED:
        return f"uint{8 * ctype.get_size()}"
    if ctype.kind in FLOATS:
        return f"float{8 * ctype.get_size()}"
    if ctype.kind == TypeKind.COMPLEX or is_pair_of_floats(ctype):
        return f"complex{8 * ctype.get_size()}"
    return None


def is_pair_of_floats(ctype: Any) -> bool:
    if ctype.kind != TypeKind.RECORD:
        return False
    kinds = [member.type.get_canonical().kind for member in ctype.get_fields()]
    return len(kinds) == 2 and kinds[0] == kinds[1] and kinds[0] in FLOATS
