# Needs Debian's libpython3-dev and python3-numpy: make run-interpreters, make run-jobs

.PHONY: run-interpreters run-jobs
INTERPRETERS := $(BUILD)/samples/interpreters $(BUILD)/samples/python.so

# The system's, which another Python earlier in PATH would hide.
PYTHON_HOME = $(shell /usr/bin/pkg-config --variable=prefix python3-embed)
PYTHON_INCLUDES = $(patsubst -I%,-isystem %,$(shell /usr/bin/pkg-config --cflags python3-embed)) \
	-DPYTHON_HOME='"$(PYTHON_HOME)"'
PYTHON_FLAGS = $(PYTHON_INCLUDES) $(shell /usr/bin/pkg-config --libs python3-embed)

test-programs: $(INTERPRETERS) $(BUILD)/samples/jobs

run-jobs: $(BUILD)/samples/jobs $(BUILD)/samples/python.so
	$^

run-interpreters: $(INTERPRETERS)
	$(INTERPRETERS) 'numpy.arange(10).sum()' '__import__("ctypes").string_at(8)' \
		'numpy.linalg.det(2 * numpy.eye(3)).round()' 'numpy.ones((99, 99)).dot(numpy.ones(99)).sum()'

$(addprefix $(BUILD)/samples/,interpreters jobs): $(BUILD)/samples/%: samples/interpreters/%.c \
		$(HEADERS) $(BUILD)/lib/libberth.so
	@mkdir -p $(@D)
	$(call STEP,CC)
	$(COMPILE) $(LDFLAGS) -I$(BUILD)/include $< $(call with_libberth,../lib) -o $@

$(BUILD)/samples/python.so: samples/interpreters/python.c samples/interpreters/python.h
	@mkdir -p $(@D)
	$(call STEP,CC)
	$(COMPILE) $(LDFLAGS) -shared -fPIC $< $(PYTHON_FLAGS) -o $@
