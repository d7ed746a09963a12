# `make` builds the LADSPA host only where its header is; the tests need it.

LADSPA_HOST := $(BUILD)/samples/ladspa
all: $(if $(wildcard /usr/include/ladspa.h),$(LADSPA_HOST))
test-programs: $(LADSPA_HOST)

$(LADSPA_HOST): samples/ladspa/ladspa.c $(HEADERS) $(BUILD)/lib/libberth.so
	@mkdir -p $(@D)
	$(call STEP,CC)
	$(COMPILE) $(LDFLAGS) -I$(BUILD)/include $< $(call with_libberth,../lib) -lm -o $@
