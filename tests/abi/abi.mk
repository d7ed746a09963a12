# `make abi` renews the record that tests/abi/interfaces.bats compares the ABI with.

.PHONY: abi
abi: core
	tests/abi/run renew $(BUILD)/lib/libberth.so $(BUILD)/include
