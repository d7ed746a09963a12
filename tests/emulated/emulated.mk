# `make test-aarch64` builds with cross compilers, and runs the tests under emulation with Debian 13.
# The API is tested in an emulated machine. The command is tested under qemu-user, which is ten times
# as quick, but for the tests that have the tag `kernel`. docs/developing.md has the variables.

.PHONY: test-aarch64 test-aarch64-quick aarch64-programs emulation-tools
export BERTH_ARM64 ?= $(abspath $(BUILD))/arm64-machine
KERNEL ?= 16k
AARCH64 := $(BUILD)/aarch64
CROSS_TOOLS := $(addprefix $(BUILD)/cross/,cc gcc c++ g++ gfortran rustc go)

AARCH64_API = $(API_TESTS:$(BUILD)/%=$(AARCH64)/%) $(AARCH64)/tests/real/together_test
# A contained context's children need a true vfork.
PYTHON_WITH_CHILDREN := tests/api/python_streams_test.py tests/api/python_manual_test.py
AARCH64_SUITES = $(wildcard tests/cli/*.bats tests/api/*_test.py) tests/abi/system_calls.bats
AARCH64_COMMAND = $(filter-out $(PYTHON_WITH_CHILDREN) tests/cli/differential.bats,$(AARCH64_SUITES))
AARCH64_KERNEL = $(shell grep -l '^. bats .*_tags=kernel' $(AARCH64_SUITES)) $(PYTHON_WITH_CHILDREN)

test-aarch64-quick: AARCH64_API = $(patsubst %,$(AARCH64)/tests/api/%_test,checkpoint contained \
	contained_libc crashes differential functions process signals stacks)
test-aarch64-quick: AARCH64_COMMAND = $(patsubst %,tests/cli/%.bats,pack_cache binding run routes) \
	tests/api/python_calls_test.py tests/abi/system_calls.bats
test-aarch64-quick: AARCH64_KERNEL =

test-aarch64 test-aarch64-quick: aarch64-programs
	BUILD=$(AARCH64) tests/isolated tests/emulated/user-mode $(BERTH_ARM64) \
		env TAGS='!kernel' tests/run $(AARCH64_COMMAND)
	BUILD=$(AARCH64) KERNEL=$(KERNEL) tests/emulated/machine arm64 $(BERTH_ARM64) \
		env TAGS=kernel tests/run $(AARCH64_KERNEL) $(AARCH64_API)

$(BERTH_ARM64)/root.img: tests/emulated/make-root tests/emulated/first-init | emulation-tools
	tests/emulated/make-root arm64 $(@D)

emulation-tools:
	tests/setup emulation

$(CROSS_TOOLS):
	mkdir -p $(@D)
	ln -sfr tests/emulated/cross $@

aarch64-programs: $(BERTH_ARM64)/root.img $(CROSS_TOOLS)
	PATH=$(abspath $(BUILD))/cross:$$PATH PKG_CONFIG_SYSROOT_DIR=$(BERTH_ARM64)/root PKG_CONFIG_FDO_SYSROOT_RULES=1 \
		PKG_CONFIG_LIBDIR=$(BERTH_ARM64)/root/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) BUILD=$(AARCH64) CC=cc CXX=c++ DOTNET_SDK= all test-programs together-programs

# The tests that strain the kernel, with this processor's Debian 13, where a panic harms nothing.
.PHONY: test-strain
BERTH_AMD64 ?= $(abspath $(BUILD))/amd64-machine
STRAIN = $(BUILD)/tests/api/cache_test $(BUILD)/tests/api/limits_test tests/robustness/damage.bats \
	tests/robustness/faults.bats

$(BERTH_AMD64)/root.img: tests/emulated/make-root tests/emulated/first-init | emulation-tools
	tests/emulated/make-root amd64 $(@D)

test-strain: all test-programs $(BERTH_AMD64)/root.img
	BUILD=$(BUILD) tests/emulated/machine amd64 $(BERTH_AMD64) \
		env BERTH_DAMAGE_SEEDS=150 BERTH_FAULTS=ESTALE tests/run $(STRAIN)
