# `make test-debian13` runs the suite on glibc 2.41, in a root that it keeps for the next time.

DEBIAN_ROOT ?= $(BUILD)/debian13
DEBIAN_GOALS ?= test

.PHONY: test-debian13
test-debian13: dist
	tests/packaging/debian-root $(call quote,$(DEBIAN_ROOT)) $(TARBALL) -s -j$$(nproc) $(DEBIAN_GOALS) \
		$(if $(filter command line,$(origin TESTS)),TESTS=$(call quote,$(TESTS)))
