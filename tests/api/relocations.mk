RELOCATIONS := $(BUILD)/tests/fixtures/relocations
$(RELOCATIONS)/libinner.so: private EXTRA_FLAGS = -fsemantic-interposition
$(RELOCATIONS)/outer.so: $(RELOCATIONS)/libinner.so

test-programs: $(RELOCATIONS)/outer-sysv.so
$(RELOCATIONS)/outer-sysv.so: tests/fixtures/relocations/outer.so.c $(RELOCATIONS)/libinner.so
	$(C_FIXTURE) -Wl,--hash-style=sysv
