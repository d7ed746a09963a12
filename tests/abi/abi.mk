# `make abi` renews the record that tests/abi/interfaces.bats compares the ABI with.

.PHONY: abi
abi: core
	tests/abi/run renew $(BUILD)/lib/libberth.so $(BUILD)/include

# The check of the layers needs each source's own object, which CALL_SOURCES otherwise lack.
test-programs: $(LIBRARY_OBJECTS)

test-programs: $(BUILD)/tests/inspect
$(BUILD)/tests/inspect: tests/fixtures/internals/inspect.c $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	$(COMPILE) $(LIBRARY_FLAGS) -I$(PROCESSOR_FIXTURES) $(LDFLAGS) $^ -linih -o $@
