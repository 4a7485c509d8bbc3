# The front door. Each target installs the Debian packages that it needs.

BUILD ?= build
JOBS ?= $(shell nproc)
export BUILD JOBS

.PHONY: build run test lint bench chaos docs package format clean configure

build: configure  ## Build the runner and its plugins
	cmake --build $(BUILD) -j $(JOBS)

run: build  ## Run the demo, on SQLite
	@scripts/demo

test: configure  ## Run every test, on SQLite and on a throw-away PostgreSQL
	@scripts/need test
	@scripts/promtool --version >/dev/null
	cmake --build $(BUILD) -j $(JOBS) --target all tests
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error -j $(JOBS)

lint: configure  ## Check formatting, and run the linters
	@scripts/need lint
	cmake --build $(BUILD) -j $(JOBS) --target all tests
	@scripts/lint

bench: configure  ## Measure Weir beside its peers and the bare databases. CASES="batch" runs just that
	@scripts/need bench
	@scripts/need-npm tests/bench/graphile
	cmake --build $(BUILD) -j $(JOBS) --target all bench
	$(BUILD)/tests/benchmarks $(CASES)

chaos: configure  ## Run faults against each backend. Takes LENGTH=20m, SEED=N and BACKEND=NAME
	@scripts/need chaos
	cmake --build $(BUILD) -j $(JOBS) --target chaos
	$(BUILD)/tests/chaos/chaos "$(or $(LENGTH),20m)" "$(SEED)" "$(BACKEND)"

docs: build  ## Rewrite the pages that are made from declarations in the source
	for page in commands configuration log-codes metrics; do \
	    $(BUILD)/bin/runner reference $$page > docs/$$page.md || exit; \
	done

package: build  ## Build a Debian package, in the build tree
	@scripts/need package
	cd $(BUILD) && cpack

format:  ## Format every source
	@scripts/need lint
	git ls-files -co --exclude-standard '*.c' '*.cpp' '*.h' '*.hpp' | xargs clang-format-19 -i

clean:  ## Remove the build tree
	rm -rf $(BUILD)

configure:
	@scripts/need build
	@test -f $(BUILD)/build.ninja || cmake -S . -B $(BUILD) -G Ninja
