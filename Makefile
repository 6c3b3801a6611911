PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin
SOURCES := $(sort $(shell find snapshot surveys engine cli -type f -not -name '*.pyc'))

.PHONY: demo test pytest test-oldest lint bench install clean

demo: install
	$(BIN)/trailsift demo

test: lint pytest

pytest: install
	$(BIN)/python -m pytest -n auto --dist loadfile

# The tests on the lowest version of each dependency that pyproject.toml accepts.
test-oldest:
	@mkdir -p build
	grep -oE '"[a-z-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > build/oldest.txt
	$(MAKE) pytest VENV=.venv-oldest CONSTRAINTS=build/oldest.txt

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python bench/run.py $(if $(SESSIONS),--sessions $(SESSIONS)) $(BENCH)

# A strict editable install links each source file, so it is repeated when the list of files changes.
install: $(BIN)/python
	@{ echo $(SOURCES); cat pyproject.toml $(CONSTRAINTS); } > $(VENV)/wanted
	@test -d build && cmp -s $(VENV)/wanted $(VENV)/installed || { \
		echo "Installing trailsift and its dependencies into $(VENV)" && \
		$(BIN)/python -m pip install --quiet --constraint $(CONSTRAINTS) --editable '.[dev]' \
			--config-settings editable_mode=strict && \
		cp $(VENV)/wanted $(VENV)/installed; }

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

clean:
	rm -rf $(VENV) .venv-oldest .tools build *.egg-info trailsift-demo
