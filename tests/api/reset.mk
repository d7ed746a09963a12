# The probes call the test's `record`.
$(BUILD)/tests/api/reset_test: private EXTRA_FLAGS = -Wl,--export-dynamic-symbol=record
$(BUILD)/tests/fixtures/reset/sqlite.so: private EXTRA_FLAGS = -lsqlite3
$(BUILD)/tests/fixtures/reset/zlib.so: private EXTRA_FLAGS = -lz
