# The tests of contexts, handles and unloading.

LIFETIME := $(BUILD)/tests/fixtures/lifetime
LIFETIME_TESTS := $(patsubst %,$(BUILD)/tests/api/%_test,checkpoint fork functions jobs \
	contexts imports handles holders stacks \
	signals resources languages dlopen process_exit scale model concurrency hosts contained \
	crashes heap contained_libc cache differential process)

$(LIFETIME_TESTS): $(BUILD)/tests/api/lifetime.o
$(LIFETIME_TESTS): private EXTRA_FLAGS = -rdynamic -Wl,-rpath,'$$ORIGIN/../fixtures/lifetime'
$(BUILD)/tests/api/functions_test $(BUILD)/tests/api/differential_test: private EXTRA_FLAGS += -lm
$(BUILD)/tests/api/lifetime.o: tests/api/lifetime.c $(wildcard tests/api/*.h) $(HEADERS) \
		$(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(COMPILE) -I$(BUILD)/include -c $< -o $@

# Three versions of one soname: the host links the third.
test-programs: $(LIFETIME)/v1/libversion.so $(LIFETIME)/v2/libversion.so
$(LIFETIME)/v%/libversion.so: tests/fixtures/lifetime/libversion.so.c
	$(C_FIXTURE) -DVERSION=$*
$(BUILD)/tests/api/contexts_test $(LIFETIME)/needs_version.so: $(LIFETIME)/libversion.so

# Without a soname, one context can have it under many names.
test-programs: $(LIFETIME)/nameless.so
$(LIFETIME)/nameless.so: tests/fixtures/contexts/counter.so.c
	@mkdir -p $(@D)
	$(CC) -shared -fPIC $< -o $@

test-programs: $(LIFETIME)/crossing_twin.so
$(LIFETIME)/crossing_twin.so: tests/fixtures/lifetime/crossing.so.c
	$(C_FIXTURE)

$(LIFETIME)/importer.so: $(LIFETIME)/libprovider.so
$(LIFETIME)/ordered.so $(LIFETIME)/failing_constructor.so: $(LIFETIME)/libprovider.so
# With gcc whatever CC is, since the tests are about libgomp.
$(LIFETIME)/openmp.so: private override CC = gcc
$(LIFETIME)/openmp.so: private EXTRA_FLAGS = -fopenmp
$(LIFETIME)/digest.so: private EXTRA_FLAGS = -lcrypto
$(LIFETIME)/no_unwind_tables.so: private EXTRA_FLAGS = -fno-asynchronous-unwind-tables
