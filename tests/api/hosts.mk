HOSTS := $(BUILD)/tests/fixtures/hosts

test-programs: $(HOSTS)/whole-2.so $(HOSTS)/block-2.so
$(HOSTS)/whole-2.so: tests/fixtures/hosts/whole.so.c
	$(C_FIXTURE) -DVERSION=2
$(HOSTS)/block-2.so: tests/fixtures/hosts/block.so.c
	$(C_FIXTURE) -DWORDS=12
