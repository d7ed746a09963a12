# What `berth pack` puts into a pack, or into the program that it records.

core: $(BUILD)/lib/berth/stub $(BUILD)/lib/berth/recorder.so

STUB_SOURCES := $(wildcard host/pack/stub/*.c) $(addprefix host/pack/,archive.c folders.c format.c inventory.c)

# Position-independent, to keep out of the way of a program that is not. Nothing relocates it.
$(BUILD)/lib/berth/stub: $(STUB_SOURCES) $(wildcard host/pack/*.h host/pack/stub/*.h $(ARCH)*.h) \
		bootstrap/run/audit/audit.h $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(call STEP,LD)
	$(FREESTANDING) -Ihost -static-pie -fno-jump-tables -fno-asynchronous-unwind-tables \
		$(STUB_SOURCES) -o $@

$(BUILD)/lib/berth/recorder.so: host/pack/recorder/recorder.c bootstrap/run/audit/rows.c \
		host/pack/record.h $(wildcard bootstrap/run/audit/*.h $(ARCH)*.h) $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(call STEP,LD)
	$(FREESTANDING) -Ihost -shared $(filter %.c,$^) -o $@
