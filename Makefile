BIN := .venv/bin

# Compiling every module at the install takes a minute. Those in use are compiled, once, on import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-slurm lint check-wheel

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	python$$(cat .python-version) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/radpair demo

# Two files at a time. Idle threads must sleep, or they take the other one's cores.
test: setup
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-slurm: setup
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -p no:cacheprovider tests/slurm/test_jobs.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-wheel: setup
	.ci/check-wheel
