# Each target builds what it needs in a local environment: conda-forge's where a conda tool is on the
# PATH, otherwise a venv. Choose with `make test KIND=pip` or `KIND=conda`.
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
KIND ?= $(if $(CONDA),conda,pip)
PYTHON ?= python3
ENV := .env-$(KIND)
RUN := PATH="$(CURDIR)/$(ENV)/bin:$$PATH"
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 pytest -q -n auto
SLOW := simulation paper parallel

.PHONY: demo test test-lowest lint docs benchmark
.PRECIOUS: $(ENV)/.with-%

demo: $(ENV)/.installed
	@$(RUN) elconstraint demo

test: $(ENV)/.with-test
	$(RUN) $(PYTEST)

# The quick tests, with each dependency at the lowest version that pyproject.toml allows. scikit-learn 1.6's check
# of sample weights gives a two-class estimator different labels in the two fits that it compares.
test-lowest: .env-lowest/.installed
	PATH="$(CURDIR)/.env-lowest/bin:$$PATH" $(PYTEST) tests $(SLOW:%=--ignore-glob='*%*.py') \
		-k 'not check_sample_weight_equivalence'

lint: $(ENV)/.with-lint
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) lint-imports --no-cache
	$(RUN) mypy

docs: $(ENV)/.with-docs
	$(RUN) sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs/site --doctree-dir build/doctrees . build/site
	cp build/site/README.html build/site/index.html
	@echo "Open build/site/index.html"

benchmark: $(ENV)/.with-benchmark
	$(RUN) python benchmarks/run.py $(JOBS)

.env-conda/.created: environment.yml
	rm -rf .env-conda
	"$(CONDA)" env create --quiet --yes --prefix "$(CURDIR)/.env-conda" --file environment.yml
	touch $@

.env-pip/.created:
	$(PYTHON) -m venv .env-pip
	touch $@

.env-lowest/.installed: pyproject.toml
	$(PYTHON) -m venv --clear .env-lowest
	.env-lowest/bin/python -m pip install --quiet uv
	.env-lowest/bin/uv pip compile --quiet --python .env-lowest --resolution lowest-direct --extra dask \
		--output-file .env-lowest/floors.txt pyproject.toml
	.env-lowest/bin/uv pip install --quiet --python .env-lowest --constraint .env-lowest/floors.txt --editable ".[test]"
	touch $@

$(ENV)/.installed: $(ENV)/.created pyproject.toml
	$(ENV)/bin/python -m pip install --quiet --editable .
	touch $@

$(ENV)/.with-%: $(ENV)/.created pyproject.toml
	$(ENV)/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
