# Each target sets up what it needs in .venv. Only Python 3.11+ is assumed.

PYTHON ?= python3
UV := $(shell command -v uv || echo .tools/bin/uv)
# uv does not read pip's settings, and a folder of wheels can spare it torch's CUDA build.
INSTALL := $(UV) pip install --python .venv --compile-bytecode --constraints constraints.txt \
	$(addprefix --find-links ,$(PIP_FIND_LINKS))

.PHONY: demo install install-train test lint benchmarks gallery reference constraints

demo: install
	.venv/bin/shopcorpus demo

install: .venv/.default

install-train: .venv/.train

# In the order of the folders: by their number of tests, the slowest files would come last.
test: .venv/.dev
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

benchmarks: install-train
	.venv/bin/python benchmarks/speed.py

gallery: install
	.venv/bin/python docs/examples/write_gallery.py >docs/gallery.md

reference: install
	.venv/bin/python docs/examples/write_reference.py

# Moves every pin to the newest release that fits pyproject.toml, torch aside. vLLM needs older
# releases than these, so its extra is installed without them.
constraints: | $(UV)
	$(UV) pip compile pyproject.toml --extra train --group dev --python-version 3.11 --quiet \
		--upgrade --upgrade-package 'torch==2.13.0' --no-header --no-annotate -o constraints.txt

.venv/.default: pyproject.toml constraints.txt | .venv/pyvenv.cfg $(UV)
	$(INSTALL) -e .
	@touch $@

.venv/.train: .venv/.default
	$(INSTALL) -e '.[train]'
	@touch $@

.venv/.dev: .venv/.train
	$(INSTALL) --group dev
	@touch $@

.venv/pyvenv.cfg: | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
