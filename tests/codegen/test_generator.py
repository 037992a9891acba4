"""The scan and the proof, on a small header of our own."""

from dataclasses import replace
from enum import IntEnum

import numpy as np
import pytest

import vendorsolve as vs
from codegen import catalogue, render
from codegen.model import CodegenError, Library, Signatures, expand_family, load_libraries
from codegen.prove import prove
from codegen.toolchain import find_include_dirs, run_compiler
from vendorsolve.runtime import libraries
from vendorsolve.runtime.catalogue import Catalogue

HEADER = """
#include <stddef.h>
#define TOY_VERSION 3
typedef enum { TOY_OK = 0, TOY_FAILED = 7 } toy_status;
toy_status toy_sscale(int n, float by, float *x, size_t bytes);
toy_status toy_dscale(int n, double by, double *x, size_t bytes);
"""
TOY = Library("toy", "a toy", ["toy.h"], ["TOY_VERSION"], {"scale": expand_family(["toy_{t}scale", ""])}, "toy_status")


@pytest.fixture
def scanned(tmp_path):
    pytest.importorskip("clang.cindex")
    from codegen.scan import scan

    def scan_text(text):
        (tmp_path / "toy.h").write_text(text)
        return scan(TOY, [tmp_path])

    return scan_text


def test_the_scan_reads_types_and_values(scanned, tmp_path):
    signatures = scanned(HEADER)
    assert [p.kind for p in signatures.routines["toy_dscale"].parameters] == ["int32", "float64", "float64*", "uint64"]
    assert signatures.enums == {"toy_status": {"TOY_OK": 0, "TOY_FAILED": 7}}
    assert Signatures.loads(signatures.dumps()) == signatures
    assert prove(TOY, signatures, [tmp_path]) == 2


@pytest.mark.parametrize(("old", "new"), [("#include <stddef.h>", ""), ("toy_dscale", "toy_other")])
def test_the_scan_fails_rather_than_guess(scanned, old, new):
    with pytest.raises(CodegenError):
        scanned(HEADER.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [("int n, double", "long n, double"), ("double *x", "float *x"), ("= 7", "= 8"), (", size_t bytes", "")],
)
def test_the_proof_fails_on_a_changed_header(scanned, tmp_path, old, new):
    signatures = scanned(HEADER)
    (tmp_path / "toy.h").write_text(HEADER.replace(old, new))
    with pytest.raises(CodegenError, match=r"toy_dscale|TOY_FAILED"):
        prove(TOY, signatures, [tmp_path])


def test_an_optional_routine_comes_from_newer_headers(scanned, tmp_path):
    from codegen.scan import scan

    library = replace(TOY, families=TOY.families | {"later": expand_family("toy_later")}, optional=["later"])
    scanned(HEADER)
    (newer := tmp_path / "newer").mkdir()
    (newer / "toy.h").write_text(HEADER.replace("VERSION 3", "VERSION 4") + "toy_status toy_later(_Bool flag);")
    signatures = Signatures.loads(scan(library, [tmp_path], [newer]).dumps())
    assert (signatures.version, signatures.newer_version) == ("3", "4")
    assert [prove(library, signatures, [folder]) for folder in (tmp_path, newer)] == [2, 3]


def test_a_structures_members_are_found_and_proved(scanned, tmp_path):
    from codegen.scan import scan

    library, text = (
        replace(TOY, structs={"toy_box": ["inner.at"]}),
        "typedef struct { int a; struct { char *at; } inner; } toy_box;",
    )
    scanned(HEADER + text)
    signatures = Signatures.loads(scan(library, [tmp_path]).dumps())
    assert signatures.structs == {"toy_box": (("inner.at", 8, "pointer"),)} and prove(library, signatures, [tmp_path])
    for old, new in (("int a;", "int a, b, c;"), ("char *at", "long at")):
        scanned(HEADER + text.replace(old, new))
        with pytest.raises(CodegenError, match=r"inner\.at of toy_box"):
            prove(library, signatures, [tmp_path])


def test_the_proof_fails_on_an_edited_kind(scanned, tmp_path):
    edited = Signatures.loads(scanned(HEADER).dumps().replace('"uint64"', '"int32"'))
    with pytest.raises(CodegenError):
        prove(TOY, edited, [tmp_path])


@pytest.mark.parametrize("library", [lib for lib in load_libraries() if lib.vendor == "cpu"], ids=lambda lib: lib.name)
def test_the_installed_headers_agree(library):
    assert prove(library, library.signatures(), find_include_dirs([])) == len(library.symbols)


def test_precisions_share_names_only_where_parameters_correspond():
    libraries = load_libraries()
    [lapack] = [library for library in libraries if library.name == "lapack"]
    geev = render.dispatcher(lapack, "geev", lapack.signatures().routines, render.thunk_numbers(libraries))
    assert set(geev.extra) == {"wr", "wi", "w", "rwork"}


WHOLE_HEADER = """
typedef struct { float x, y; } toy_complex;
typedef struct { char tag; double weight; int *counter; } toy_box;
typedef union { int whole; float part; } toy_either;
toy_complex toy_ctwist(toy_complex z);
double _Complex toy_ztwist(double _Complex z);
toy_box toy_heavier(toy_box box, double by);
int toy_either_way(toy_either value);
int toy_log(const char *format, ...);
static inline int toy_inlined(void) { return 1; }
"""
WHOLE_SOURCE = """
#include "toy.h"
toy_status toy_dscale(int n, double by, double *x, size_t bytes) { return n < 0 ? TOY_FAILED : (*x *= by, TOY_OK); }
toy_complex toy_ctwist(toy_complex z) { return (toy_complex){-z.y, z.x}; }
double _Complex toy_ztwist(double _Complex z) { return z * 1.0i; }
toy_box toy_heavier(toy_box box, double by) { return (toy_box){box.tag + 1, box.weight + by, box.counter}; }
"""


def test_a_catalogue_binds_a_whole_header_and_reports_the_rest(scanned, tmp_path, monkeypatch):
    from codegen.scan import scan_catalogue

    library = replace(TOY, prefix="toy_")
    scanned(HEADER + WHOLE_HEADER)
    found = Signatures.loads(scan_catalogue(library, [tmp_path]).dumps())
    assert list(found.unbound) == ["toy_either_way", "toy_log", "toy_inlined"]
    assert prove(library, found, [tmp_path], is_catalogue=True) == 6

    run_compiler(WHOLE_SOURCE, [tmp_path], "-shared", "-fPIC", "-o", f"{tmp_path}/toy.so")
    monkeypatch.setattr(Library, "catalogue", lambda _: found)
    monkeypatch.setattr(libraries, "load", lambda _: libraries.Library(f"{tmp_path}/toy.so"))
    (tmp_path / "toy.json").write_text(catalogue.table(library))
    statuses = IntEnum("statuses", found.enums["toy_status"])
    bind = Catalogue("toy", statuses, {"__file__": tmp_path / "toy.py", "__name__": "toy"}).bind
    assert [bind("twist")(dtype, z=1 + 2j) for dtype in ("complex64", "complex128")] == [-2 + 1j] * 2
    box = bind("heavier")(bind("toy_box")(7, 1.5, 64), 2)
    assert (box.tag, box.weight, box.counter) == (8, 3.5, 64)
    bind("scale")(float, 1, 3, x := np.ones(1), 8)
    assert x == 3
    with pytest.raises(vs.VendorError, match="toy_dscale failed with TOY_FAILED"):
        bind("toy_dscale")(-1, 3, x, 8)
    with pytest.raises(vs.ArgumentError, match="box is 3; toy_heavier takes a struct toy_box by value"):
        bind("heavier")(3, 2)
    with pytest.raises(vs.UnsupportedError, match="has no toy_sscale"):
        bind("scale")("float32", 1, 3, None, 8)
