# The libFuzzer targets: tests/fuzz/NAME_fuzzer.c, built with ASan and UBSan in $(BUILD)/fuzz.
#
#     make fuzz                                  each in turn, for FUZZ_SECONDS
#     make fuzz FUZZERS=elf FUZZ_SECONDS=3600
#
# What they learn stays in $(BUILD)/fuzz/corpus, and an input that fails in $(BUILD)/fuzz/findings.
# `make test-slow` runs each briefly.

.PHONY: fuzz fuzzers fuzzer-programs

ALL_FUZZERS := $(patsubst tests/fuzz/%_fuzzer.c,%,$(wildcard tests/fuzz/*_fuzzer.c))
FUZZERS ?= $(ALL_FUZZERS)
FUZZ_SECONDS ?= 300
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

# By its real path, since the lists of headers apply only to the spelling that they were made with.
fuzzers: $(BUILD)/fuzz/seeds
	@$(MAKE) -s BUILD=$(realpath $(BUILD))/fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' fuzzer-programs

$(BUILD)/fuzz/seeds: tests/fuzz/make-seeds $(wildcard tests/fixtures/damage/module.*)
	@rm -rf $@ $@.new && tests/fuzz/make-seeds $@.new && mv $@.new $@

fuzz: fuzzers
	@set -e; cd $(BUILD)/fuzz; for name in $(FUZZERS); do \
		mkdir -p corpus/$$name findings; \
		./$${name}_fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=60 -verbosity=0 \
			-print_final_stats=1 -artifact_prefix=findings/$$name- corpus/$$name seeds/$$name; \
	done

# The rest is for the make that `fuzzers` starts.
FUZZER_PROGRAMS := $(ALL_FUZZERS:%=$(BUILD)/%_fuzzer)
fuzzer-programs: $(FUZZER_PROGRAMS)

$(FUZZER_PROGRAMS): $(BUILD)/%: tests/fuzz/%.c tests/fuzz/fuzz.h $(LIBRARY_OBJECTS)
	$(COMPILE) $(LIBRARY_FLAGS) -fsanitize=fuzzer $< $(MORE_SOURCES) $(LIBRARY_OBJECTS) \
		-linih -o $@

$(BUILD)/audit_fuzzer: $(wildcard bootstrap/run/audit/*)
$(BUILD)/assembly_fuzzer: loaders/dotnet/assembly.c
$(BUILD)/assembly_fuzzer: private MORE_SOURCES = loaders/dotnet/assembly.c
PACK_READER := $(addprefix host/pack/,archive.c folders.c format.c inventory.c)
$(BUILD)/pack_fuzzer: $(PACK_READER)
$(BUILD)/pack_fuzzer: private MORE_SOURCES = -Ihost $(PACK_READER)
