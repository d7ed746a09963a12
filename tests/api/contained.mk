CONTAINED := $(BUILD)/tests/fixtures/contained

$(CONTAINED)/busy.so: private EXTRA_FLAGS = -lsqlite3 -lz
$(CONTAINED)/rusty.so: private EXTRA_FLAGS = -C panic=abort
$(CONTAINED)/faulty.so: private EXTRA_FLAGS = -Wno-pedantic

$(BUILD)/tests/api/contained_test $(BUILD)/tests/api/crashes_test $(BUILD)/tests/api/heap_test: \
	tests/api/contained.c

JOBS := $(BUILD)/tests/fixtures/jobs

$(JOBS)/python.so: private EXTRA_FLAGS = $(PYTHON_FLAGS)
$(JOBS)/lua.so: private EXTRA_FLAGS = -llua5.4
$(JOBS)/sqlite.so: private EXTRA_FLAGS = -lsqlite3

$(BUILD)/tests/api/checkpoint_test $(BUILD)/tests/api/jobs_test: tests/api/contained.c

$(BUILD)/tests/api/contained_test $(BUILD)/tests/api/crashes_test $(BUILD)/tests/api/heap_test \
	$(BUILD)/tests/api/contained_libc_test: tests/api/contained.c
