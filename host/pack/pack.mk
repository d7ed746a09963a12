# What `berth pack` puts into a pack, or into the program that it records.

core: $(BUILD)/lib/berth/stub $(BUILD)/lib/berth/recorder.so

STUB_SOURCES := $(wildcard host/pack/stub/*.c) $(addprefix host/pack/,archive.c folders.c format.c inventory.c) \
	$(addprefix $(ARCH),$(ARCH_DIVERTING)) \
	$(addprefix bootstrap/,arch/site_list.c contain/kernel/older_calls.c contain/kernel/table.c \
	elf/unwind_index.c)

# Position-independent, to keep out of the way of a program that is not. Nothing relocates it.
$(BUILD)/lib/berth/stub: $(STUB_SOURCES) $(wildcard host/pack/*.h host/pack/stub/*.h $(ARCH)*.h) \
		$(wildcard bootstrap/arch/*.h bootstrap/contain/kernel/*.h) bootstrap/elf/unwind_index.h \
		bootstrap/run/audit/audit.h $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(call STEP,LD)
	$(FREESTANDING) -Ihost -static-pie -fno-jump-tables -fno-asynchronous-unwind-tables \
		-include host/pack/stub/hidden.h -ffunction-sections -Wl,--gc-sections,--build-id $(STUB_SOURCES) -lgcc -o $@

$(BUILD)/lib/berth/recorder.so: host/pack/recorder/recorder.c bootstrap/run/audit/rows.c \
		host/pack/record.h $(wildcard bootstrap/run/audit/*.h $(ARCH)*.h) $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(call STEP,LD)
	$(FREESTANDING) -Ihost -shared $(filter %.c,$^) -o $@
