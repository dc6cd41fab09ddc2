PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint tools generate bench pins

demo: $(READY) ## The whole agent on a simulated estate
	$(BIN)/ptu-agent demo

test: $(READY)-dev ## Tests that need an outside tool are skipped without it, and fail in CI
	$(BIN)/pytest -n auto --dist loadfile

lint: $(READY)-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: ## Prometheus, Helm, a browser and the rest, on Debian
	for script in scripts/tools/*.sh; do bash $$script || exit; done

generate: $(READY)-dev ## The committed files that are made from code
	$(BIN)/python -m ptu_agent.views.metrics.reference > docs/metrics.md
	$(BIN)/python -m dashboards.generator

bench: $(READY)-dev
	$(BIN)/python -m benchmarks

pins: $(READY)-dev ## Versions and hashes for the image and for these targets
	$(BIN)/pip install --quiet uv
	$(BIN)/uv export --quiet --no-emit-project --no-header --output-file requirements.txt
	$(BIN)/uv export --quiet --no-emit-project --no-header --no-annotate --no-hashes --extra dev --output-file requirements-dev.txt

$(READY): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --editable .
	touch $@

$(READY)-dev: $(READY) requirements-dev.txt
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
