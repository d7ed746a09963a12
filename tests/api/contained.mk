CONTAINED := $(BUILD)/tests/fixtures/contained

$(CONTAINED)/busy.so: private EXTRA_FLAGS = -lsqlite3 -lz
$(CONTAINED)/rusty.so: private EXTRA_FLAGS = -C panic=abort
$(CONTAINED)/faulty.so: private EXTRA_FLAGS = -Wno-pedantic
$(CONTAINED)/steps.so: private EXTRA_FLAGS = -lm
$(CONTAINED)/process.so: private EXTRA_FLAGS = -fno-stack-clash-protection -Wl,-z,now

test-programs: $(BUILD)/tests/fixtures/functions/vectors.so
$(BUILD)/tests/fixtures/functions/vectors.so: $(PROCESSOR_FIXTURES)/vectors.c
	$(C_FIXTURE) $(if $(filter aarch64,$(PROCESSOR)),-march=armv8-a+sve)

JOB_FIXTURES := $(BUILD)/tests/fixtures/jobs

$(JOB_FIXTURES)/python.so: private EXTRA_FLAGS = $(PYTHON_FLAGS)
$(JOB_FIXTURES)/lua.so: private EXTRA_FLAGS = -llua5.4
$(JOB_FIXTURES)/sqlite.so: private EXTRA_FLAGS = -lsqlite3

$(patsubst %,$(BUILD)/tests/api/%_test,checkpoint contained contained_libc crashes differential fork functions heap \
	hosts jobs process): \
	tests/api/contained.c

# Where TLS descriptors are the default, one module reaches its data by __tls_get_addr instead.
$(BUILD)/tests/fixtures/contained/steps.so: private EXTRA_FLAGS += \
	$(shell $(CC) -mtls-dialect=trad -E -xc /dev/null >/dev/null 2>&1 && echo -mtls-dialect=trad)
