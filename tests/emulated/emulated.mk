# `make test-aarch64` builds with cross compilers, and runs the tests in an emulated machine with
# Debian 13. The machine's files are kept for the next time.

.PHONY: test-aarch64 aarch64-programs
export BERTH_ARM64 ?= $(abspath $(BUILD))/arm64-machine
AARCH64 := $(BUILD)/aarch64
CROSS_TOOLS := $(addprefix $(BUILD)/cross/,cc gcc c++ g++ gfortran rustc go)

$(BERTH_ARM64)/root.img: tests/emulated/make-root tests/emulated/first-init
	tests/setup aarch64
	tests/emulated/make-root arm64 $(@D)

$(CROSS_TOOLS):
	mkdir -p $(@D)
	ln -sfr tests/emulated/cross $@

aarch64-programs: $(BERTH_ARM64)/root.img $(CROSS_TOOLS)
	PATH=$(abspath $(BUILD))/cross:$$PATH PKG_CONFIG_SYSROOT_DIR=$(BERTH_ARM64)/root PKG_CONFIG_FDO_SYSROOT_RULES=1 \
		PKG_CONFIG_LIBDIR=$(BERTH_ARM64)/root/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) BUILD=$(AARCH64) CC=cc CXX=c++ DOTNET_SDK= all test-programs together-programs
