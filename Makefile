PYTHON ?= python3
BIN := .venv/bin

.PHONY: help train test format benchmark

help: ## List the targets
	@grep -E '^[a-z]+:.*## ' Makefile | sed -E 's/:.*## /\t/'

train: .venv/.installed ## Set up, then train; pass options as ARGS="env=CartPole-v1"
	$(BIN)/python scripts/train.py $(ARGS)

test: .venv/.installed-dev ## Set up, then run ruff, mypy, the import check and pytest
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

format: .venv/.installed-dev ## Format the code and sort its imports
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

benchmark: .venv/.installed-benchmarks ## Time torchpg beside its peers; takes ARGS too
	$(BIN)/python scripts/benchmarks/run.py $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[mujoco]"
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@

# MushroomRL's own requirements would replace PyTorch and Gymnasium.
.venv/.installed-benchmarks: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[benchmarks]"
	$(BIN)/pip install --no-deps mushroom-rl==1.10.2 opencv-python-headless scikit-learn \
		threadpoolctl narwhals
	touch $@
