# `make bench`, or for some rows only: make bench ROWS='tiny reset'

BENCH := $(BUILD)/bench
BENCH_PROGRAMS := $(addprefix $(BENCH)/,bench call calls.py pools.py raiser.so crowd.so hello hello.c hello.so query.so tiny.so \
	files.so keeper.so mix.so model.so script.so) $(addprefix $(BUILD)/tests/fixtures/jobs/,python.so sqlite.so)

.PHONY: bench start-functions
bench: all $(BENCH_PROGRAMS) $(if $(DOTNET_SDK),$(addprefix $(BUILD)/tests/dotnet/,hello.dll cycle.dll))
	@DOTNET_ROOT='$(DOTNET_SDK)' tests/isolated $(BENCH)/bench $(ROWS)

start-functions: core $(BENCH)/hello.so
	tests/bench/start-functions $(BERTH) $(BENCH)/hello.so >$(BENCH)/start_functions.txt
	cp $(BENCH)/start_functions.txt host

test-programs: $(BENCH_PROGRAMS)

$(BENCH)/bench: $(wildcard tests/bench/*.[ch]) $(HEADERS) $(BUILD)/lib/libberth.so
	@mkdir -p $(@D)
	$(COMPILE) -I$(BUILD)/include $(filter %.c,$^) $(LDFLAGS) $(call with_libberth,../lib) -lm -o $@

$(BENCH)/call $(BENCH)/hello: $(BENCH)/%: tests/bench/subjects/%.c
	@mkdir -p $(@D)
	$(COMPILE) $< $(LDFLAGS) -o $@

$(BENCH)/query.so: private BENCH_LIBRARIES := -lsqlite3
$(BENCH)/script.so: private BENCH_LIBRARIES = $(PYTHON_FLAGS)
$(BENCH)/%.so: tests/bench/subjects/%.c
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC $< $(LDFLAGS) $(BENCH_LIBRARIES) -o $@

$(BENCH)/hello.c $(BENCH)/calls.py $(BENCH)/pools.py: $(BENCH)/%: tests/bench/subjects/%
	@install -Dm644 $< $@
