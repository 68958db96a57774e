VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
SUITES := toolchains forge cluster agents web package proxy
UNMARKED := $(foreach suite,$(SUITES),not $(suite) and) not local_model

# Make must not expand the user's words, and the shell sees them only as quoted variables.
export RUN_REPO := $(value REPO)
export RUN_ISSUE := $(value ISSUE)
export RUN_MODEL := $(value MODEL)
unexport REPO ISSUE MODEL

.PHONY: run test lint $(SUITES:%=test-%) test-local-model chaos schemas example bench pins

run: $(READY)  ## The demo; with REPO=, ISSUE= and MODEL=, your own work
	@if [ -n "$$RUN_ISSUE$$RUN_REPO" ]; \
	then $(BIN)/rebut run $${RUN_REPO:+--repo "$$RUN_REPO"} $${RUN_MODEL:+--model "$$RUN_MODEL"} -- "$$RUN_ISSUE"; \
	else $(BIN)/rebut demo $${RUN_MODEL:+--model "$$RUN_MODEL"}; fi

test: $(READY)  ## Every test that needs only Python, git, nats-server and bubblewrap
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal -m "$(UNMARKED)"

$(filter-out test-agents,$(SUITES:%=test-%)): test-%: $(READY)  ## Suites that first install the programs they need into .tools
	$(BIN)/pytest -q -m $*

test-agents: $(READY)  ## The programs are installed with the network, and run with none but loopback
	$(BIN)/python -m tests.agents.install
	unshare -rn sh -c 'PATH="$$PATH:/usr/sbin" ip link set lo up && $(BIN)/pytest -q -m agents tests/agents'

test-local-model: $(READY)
	$(BIN)/pytest -q -rP -m local_model tests/local_model

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: $(READY)  ## 100 runs through an upgrade from the first release, and 300 kills, pauses, partitions and lost writes
	$(BIN)/python -m tests.cluster.chaos

schemas: $(READY)  ## Generate the JSON Schemas, the AsyncAPI document, the NATS users and the diagrams
	$(BIN)/python schemas/generate.py
	$(BIN)/python -m schemas.settings_reference
	$(BIN)/python deploy/nats_users.py
	$(BIN)/python docs/diagrams.py

example: $(READY)  ## Generate the manual's pull request from a run of the demo
	$(BIN)/python docs/example.py

bench: $(READY)
	$(BIN)/python -m benchmarks

pins: $(READY)  ## Pin the dependencies anew
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --group dev --universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

$(READY): pyproject.toml constraints.txt
	@python3 -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rebut needs Python 3.11 or later.")'
	test -x $(BIN)/uv || { python3 -m venv $(VENV) && $(BIN)/pip install -q uv; }
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[azure,bedrock,vertex]' --group dev
	@touch $@
