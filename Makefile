PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := $(sort $(shell find snapshot surveys engine cli -type f -not -name '*.pyc'))

.PHONY: demo test lint bench install clean

demo: install
	$(BIN)/trailsift demo

test: lint
	$(BIN)/python -m pytest -n auto --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python bench/run.py $(if $(SESSIONS),--sessions $(SESSIONS))

# A strict editable install links each source file, so it is repeated when the list of files changes.
install: $(BIN)/python
	@{ echo $(SOURCES); cat pyproject.toml constraints.txt; } > $(VENV)/wanted
	@test -d build && cmp -s $(VENV)/wanted $(VENV)/installed || { \
		echo "Installing trailsift and its dependencies into $(VENV)" && \
		$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]' \
			--config-settings editable_mode=strict && \
		cp $(VENV)/wanted $(VENV)/installed; }

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

clean:
	rm -rf $(VENV) build *.egg-info trailsift-demo
