# uv is fetched into .uv/ if it is not installed.
PYTHON ?= python3
UV := $(shell command -v uv 2>/dev/null || echo $(CURDIR)/.uv/bin/uv)
RUN := $(UV) run --frozen

.PHONY: demo docs test lint lowest bench

demo: $(UV)
	$(RUN) --no-dev tieout close 2026-11 --project data
	@echo "The report is data/reports/2026-11/report.html, and the ledger is in data/ledger/."
	@echo "To watch a refusal: .venv/bin/tieout close 2026-12 --project data"

# `make test ALL=1` adds the tests with JAX and hierarchicalforecast,
# and the slow ones.
test: $(UV)
	$(RUN) $(if $(ALL),--group jax --group bench) pytest --numprocesses 2 --dist loadfile $(if $(ALL),,-m "not slow")

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

docs: $(UV)
	$(RUN) python docs/reference/generate.py

lowest: $(UV)
	UV=$(UV) PYTHON=$(PYTHON) .ci/lowest

bench: $(UV)
	$(RUN) --group bench python -m benchmarks.speed

$(CURDIR)/.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install --quiet uv
