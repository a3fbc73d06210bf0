PYTHON ?= python3
BIN := .venv/bin
EXTENSION := clients/vscode
CLICK := build/samples/click-8.1.8.tar.gz
RUNNERS := tests/engine/findings/suites/runners

.PHONY: install demo test test-newest crash-test bench lint vsix lint-extension test-editors generated constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/goalgate demo

# A real project with a real suite, as its authors released it.
$(CLICK): | install
	$(BIN)/pip download --quiet --disable-pip-version-check --no-deps --no-binary click --dest $(dir $@) click==8.1.8

test: install $(RUNNERS)/node_modules/.package-lock.json $(CLICK)
	$(BIN)/pytest --quiet --numprocesses auto

# Users install without the constraints, and so get the newest versions that pyproject.toml allows.
test-newest: $(RUNNERS)/node_modules/.package-lock.json $(CLICK)
	$(PYTHON) -m venv --clear build/newest
	build/newest/bin/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	build/newest/bin/pytest --quiet --numprocesses auto

crash-test: install
	CRASH_POINTS=200 $(BIN)/pytest --quiet --numprocesses auto tests/server/host/test_crashes.py tests/server/host/test_queue_crashes.py

# It goes on after a missed target, and fails at the end.
bench: install $(RUNNERS)/node_modules/.package-lock.json $(CLICK)
	missed=0; for name in peers big_repository big_jobs many_sessions growth patterns cron proof metric_trial; do \
		$(BIN)/python bench/$$name.py || missed=1; done; exit $$missed

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund

# `npm ci` refuses a lock that lacks other platforms' optional binaries, as these do.
$(addsuffix /node_modules/.package-lock.json,tests/editors $(RUNNERS)): %/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm install --no-save --no-audit --no-fund

vsix: $(EXTENSION)/node_modules/.package-lock.json
	cd $(EXTENSION) && npm run package

lint-extension: $(EXTENSION)/node_modules/.package-lock.json
	cd $(EXTENSION) && npm run lint

# One folder each, because their libraries' versions clash.
.editors/%:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge $*

test-editors: install vsix .editors/code-server .editors/nvim tests/editors/node_modules/.package-lock.json
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt playwright
	$(BIN)/pytest --quiet tests/editors

generated: install
	$(BIN)/python tools/generate.py

constraints:
	{ head -n 1 constraints.txt; $(BIN)/pip freeze --exclude-editable; } > constraints.new
	mv constraints.new constraints.txt
