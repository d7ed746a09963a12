LOCKS := $(BUILD)/tests/fixtures/locks

$(LOCKS)/stores.so: private EXTRA_FLAGS = -lsqlite3 -llmdb
$(BUILD)/tests/api/locks_test: tests/api/contained.c $(BUILD)/tests/api/lifetime.o \
	tests/fixtures/locks/locker.so.c tests/fixtures/locks/stores.so.c
$(BUILD)/tests/api/locks_test: private EXTRA_FLAGS = -lsqlite3 -llmdb
