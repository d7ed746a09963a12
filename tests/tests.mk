# `make test`, `make test-slow`, `make lint` and `make format`. Other fragments add to test-programs.

.PHONY: test test-slow test-programs lint lint-format lint-python lint-shell lint-warnings format

# What the tests have apart for each processor.
PROCESSOR_FIXTURES := tests/fixtures/$(PROCESSOR)

# These build berth again in another way, or run it thousands of times.
SLOW_TESTS := tests/robustness/tools.bats tests/packaging/install.bats tests/robustness/faults.bats \
	tests/fuzz/fuzz.bats
# For some of them only: make test TESTS=tests/cli/run.bats
TESTS = $(API_TESTS) $(filter-out $(SLOW_TESTS) tests/real/%, \
	$(wildcard tests/*/*.bats tests/api/*_test.py))

test: all test-programs
	@BUILD=$(BUILD) tests/run $(TESTS)

test-slow: all test-programs
	@BUILD=$(BUILD) tests/run $(SLOW_TESTS)

SOURCE_FOLDERS := bootstrap config host loaders samples tests
CODE := $(shell find $(SOURCE_FOLDERS) -name '*.[ch]' -o -name '*.[ch]pp')
SCRIPTS = $(shell find $(SOURCE_FOLDERS) -name '*.bats' -o -name '*.bash') \
	$(shell grep -rlE '^.!/bin/(ba)?sh' $(SOURCE_FOLDERS) .ci --exclude='*.bats')
TIDY := $(addprefix tidy/,$(filter-out %.h %.hpp,$(CODE)))

PYTHON_SCRIPTS = $(shell grep -rl '^.!/usr/bin/env python3' $(SOURCE_FOLDERS) --exclude='*.bats' \
	--exclude='*.py')
PYTHON_MODULES = $(shell find $(SOURCE_FOLDERS) -name '*.py')

lint: lint-python lint-format lint-shell lint-warnings $(TIDY)

lint-format:
	@clang-format --dry-run --Werror $(CODE)

format:
	@clang-format -i $(CODE)

# Debian's, which another Python earlier in PATH would not find.
lint-python:
	@/usr/bin/python3 -m flake8 --max-line-length 100 $(PYTHON_SCRIPTS) $(PYTHON_MODULES)
	@/usr/bin/python3 -m mypy --strict --scripts-are-modules --no-error-summary \
		--cache-dir $(BUILD)/mypy $(PYTHON_SCRIPTS) $(filter-out tests/api/%,$(PYTHON_MODULES))

lint-shell:
	@shellcheck -x -P SCRIPTDIR $(sort $(SCRIPTS))

lint-warnings:
	@$(MAKE) -s BUILD=$(BUILD)/gcc CC=gcc WERROR=1 all test-programs real-programs
	@$(MAKE) -s BUILD=$(BUILD)/clang CC=clang WERROR=1 all test-programs real-programs

TIDY_AARCH64 := --target=aarch64-linux-gnu -march=armv8-a+sve -Ibootstrap/arch/aarch64 \
	-isystem /usr/aarch64-linux-gnu/include

# One file: make tidy/host/main.c
.PHONY: $(TIDY)
$(TIDY): tidy/%:
	@clang-tidy --quiet $* -- $(if $(filter %.c,$*),$(LANGUAGE),-std=c++17) \
		$(if $(findstring aarch64,$*),$(TIDY_AARCH64)) $(LIBRARY_FLAGS) -Ihost -I$(PROCESSOR_FIXTURES) \
		$(PYTHON_INCLUDES) $(REAL_INCLUDES) -fno-caret-diagnostics
