# `make test-real`: large libraries from Debian's packages, in contained contexts. Each subject is
# a module whose `int work(void)` does real work in one of them.

.PHONY: test-real real-programs together-programs
REAL := $(BUILD)/tests/real
REAL_SUBJECTS := $(patsubst tests/real/subjects/%,$(REAL)/%.so,$(basename \
	$(wildcard tests/real/subjects/*.*)))

REAL_INCLUDES = $(patsubst -I%,-isystem %,$(shell /usr/bin/pkg-config --cflags gio-2.0 libxml-2.0))

# Then again in 4 GB of addresses. The libraries' own pools would outgrow that on many processors.
test-real: all real-programs
	@BUILD=$(BUILD) tests/run $(REAL)/real_test $(REAL)/stops_test $(REAL)/together_test \
		tests/real/cpython.bats
	@ulimit -v 4194304 && OPENBLAS_NUM_THREADS=2 LP_NUM_THREADS=2 GOMAXPROCS=2 GC_MARKERS=2 \
		MALLOC_ARENA_MAX=16 BUILD=$(BUILD) tests/run $(REAL)/real_test

real-programs: $(REAL)/real_test $(REAL)/stops_test $(REAL)/three_at_once $(REAL_SUBJECTS) \
	$(BUILD)/tests/fixtures/contained/rusty.so together-programs
together-programs: $(addprefix $(REAL)/,together_test tables.so routines.so python.so) \
	$(addprefix $(BUILD)/tests/fixtures/,contained/faulty.so contexts/counter.so)

$(REAL)/%_test: tests/real/%_test.c tests/api/contained.c $(API_SUPPORT) \
		$(BUILD)/tests/api/lifetime.o | $(BUILD)/lib/libberth.so
	@mkdir -p $(@D)
	$(COMPILE) -I$(BUILD)/include $(LDFLAGS) $^ $(call with_libberth,../../lib) -lcmocka -o $@

$(REAL)/three_at_once: tests/real/three_at_once.c | $(BUILD)/lib/libberth.so
	@mkdir -p $(@D)
	$(COMPILE) -I$(BUILD)/include $(LDFLAGS) $< $(call with_libberth,../../lib) -o $@

$(REAL)/together_test: private LDFLAGS += -rdynamic
$(REAL)/xml.so: private EXTRA_FLAGS = $(REAL_INCLUDES) -lxml2
$(REAL)/blas.so: private EXTRA_FLAGS = -l:libopenblas.so.0
$(REAL)/python.so $(REAL)/interpreter.so: private EXTRA_FLAGS = $(PYTHON_FLAGS)
$(REAL)/gio.so: private EXTRA_FLAGS = $(REAL_INCLUDES) -lgio-2.0 -lgobject-2.0 -lglib-2.0
$(REAL)/tables.so: private EXTRA_FLAGS = -lsqlite3
$(REAL)/mesa.so: private EXTRA_FLAGS = -lOSMesa
$(REAL)/collector.so: private EXTRA_FLAGS = -lgc
$(REAL)/spice.so: private EXTRA_FLAGS = -lngspice

$(REAL)/%.so: tests/real/subjects/%.c
	$(C_FIXTURE)

$(REAL)/%.so: tests/real/subjects/%.f90
	@mkdir -p $(@D)
	gfortran -Wall $(FIXTURE_FLAGS)

$(REAL)/%.so: tests/real/subjects/%.go
	GOCACHE=$(abspath $(REAL))/go-cache go build -buildmode=c-shared -o $@ $<
