# Each target builds what it needs in a local environment: conda-forge's where a conda tool is on the
# PATH, otherwise a venv. Choose with `make test KIND=pip` or `KIND=conda`.
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
KIND ?= $(if $(CONDA),conda,pip)
PYTHON ?= python3
ENV := .env-$(KIND)
RUN := PATH="$(CURDIR)/$(ENV)/bin:$$PATH"

.PHONY: demo test lint benchmark
.PRECIOUS: $(ENV)/.with-%

demo: $(ENV)/.installed
	@$(RUN) elconstraint demo

test: $(ENV)/.with-test
	$(RUN) OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 pytest -q -n auto

lint: $(ENV)/.with-test
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

benchmark: $(ENV)/.with-benchmark
	$(RUN) python benchmarks/run.py $(JOBS)

.env-conda/.created: environment.yml
	rm -rf .env-conda
	"$(CONDA)" env create --quiet --yes --prefix "$(CURDIR)/.env-conda" --file environment.yml
	touch $@

.env-pip/.created:
	$(PYTHON) -m venv .env-pip
	touch $@

$(ENV)/.installed: $(ENV)/.created pyproject.toml
	$(ENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(ENV)/.with-%: $(ENV)/.created pyproject.toml
	$(ENV)/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
