# demo, test and lint set up .venv by themselves. To use an environment of your own, see README.md.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# cu12, cu13 or v100, by what the NVIDIA driver and the first card support; empty without a driver.
CUDA := $(shell $(PYTHON) -c "import ctypes as c; d = c.CDLL('libcuda.so.1'); v, x, y = (c.c_int() for _ in 'vxy'); \
	d.cuDriverGetVersion(c.byref(v)); d.cuInit(0); d.cuDeviceComputeCapability(c.byref(x), c.byref(y), 0); \
	print('' if v.value < 12000 else ',v100' if 0 < 10 * x.value + y.value < 75 else ',cu12' if v.value < 13000 else ',cu13')" 2>/dev/null)
BUILT_FROM := pyproject.toml setup.py build_ffi.py $(wildcard codegen/*.py codegen/*.toml codegen/signatures/*.json codegen/signatures/*/* templates/*) \
	$(shell find src -name '*.[ch]' -o -name '*.hpp' -o -path '*/common/*.cu*' -o -path '*/sparse/*.cuh')
# One at a time, since they share a package cache.
CREATE = mkdir -p .tools && flock .tools micromamba create -q -y -p $(abspath $@)
HEADERS := .tools/cuda13 .tools/cuda12

.PHONY: demo test test-slow stress lint prove scan sanitize compile-amd test-installs test-torch
.DELETE_ON_ERROR:

demo: $(VENV)/has-examples
	$(if $(CUDA),,@echo "No NVIDIA driver was found, so this runs on the cpu.")
	$(BIN)/python examples/solve.py

test: $(VENV)/has-test
	$(if $(CUDA),,@echo "No NVIDIA driver was found, so this runs on the cpu and GPU tests skip.")
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal $(ARGS)

test-slow: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal -m 'slow and not exhaustive' $(ARGS)

stress: $(VENV)/has-test
	$(BIN)/python -m pytest -q -s -m stress $(ARGS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

prove: $(VENV)/has-dev $(HEADERS)
	for headers in $(HEADERS); do $(BIN)/python -m codegen prove nvidia --include $$headers || exit; done

scan: $(VENV)/has-dev $(firstword $(HEADERS))
	$(BIN)/python -m codegen scan nvidia --include $(firstword $(HEADERS))

compile-amd: $(VENV)/has-dev .tools/hiprtc
	ROCM_PATH=$(abspath .tools/hiprtc) $(BIN)/python -m tests.kernels.compile_for_amd

test-installs: $(VENV)/has-dev .tools/python .tools/free-threaded
	$(BIN)/python -m tests.installs $(abspath .tools/python/bin/python .tools/free-threaded/bin/python)

# In an environment of its own, which takes several gigabytes.
TORCH ?= torch
test-torch:
	$(PYTHON) -m venv .tools/torch
	.tools/torch/bin/pip install -q --no-compile --upgrade "$(TORCH)" -e . expecttest hypothesis jinja2 pytest pymetis pytest-xdist scipy
	.tools/torch/bin/python -m pytest -q -n 2 -k 'not cuda' -m 'not stress' tests/adapters/test_against_stock.py \
		tests/adapters/test_layouts.py tests/adapters/test_opinfo.py tests/adapters/test_torch*.py

sanitize: $(VENV)/has-test
	for tool in memcheck racecheck; do \
		compute-sanitizer --tool $$tool --error-exitcode 1 --kernel-name kns=vs_ $(BIN)/python -m tests.kernels.sanitize || exit; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# The NVRTC of the cu12 extra must not meet the newer one that compiles kernels where no GPU is.
$(VENV)/has-%: $(BUILT_FROM) | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e ".[$*$(or $(CUDA),$(if $(filter dev,$*),$(COMMA)nvrtc))]"
	touch $@ $(if $(filter dev,$*),$(VENV)/has-test $(VENV)/has-examples)
COMMA := ,

# The latest JAX needs a newer Python than the project does.
.tools/python:
	$(CREATE) -c conda-forge python=3.13

.tools/free-threaded:
	$(CREATE) -c conda-forge python=3.14 python-freethreading

.tools/hiprtc:
	$(CREATE) -c conda-forge hip-runtime-amd=6.3.3

.tools/%: codegen/headers/%.txt
	rm -rf $@
	$(CREATE) -c conda-forge --no-deps $(shell cat $<)
