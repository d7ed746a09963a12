# The samples. Those that need more than a compiler are built by `make samples` and `make run`.

.PHONY: samples run
SAMPLES := $(BUILD)/samples
WORDS := $(addprefix $(SAMPLES)/words/,berth.ini words.so lib/libtokens.so)

all: $(addprefix $(SAMPLES)/,hello.so store.so server.so plot.so counter.so generate)
samples: all $(WORDS)
test-programs: $(WORDS)

run: core $(WORDS)
	$(BERTH) run --check-unload $(SAMPLES)/words top README.md $(wildcard docs/*.md)

$(SAMPLES)/hello.so: samples/hello/hello.c
$(SAMPLES)/store.so: samples/store/store.c
$(SAMPLES)/server.so: samples/server/server.c
$(SAMPLES)/plot.so: samples/plot/plot.c
$(SAMPLES)/counter.so: samples/counter/counter.c
$(addprefix $(SAMPLES)/,hello.so store.so server.so plot.so counter.so): $(HEADERS)
	@mkdir -p $(@D)
	$(call STEP,CC)
	$(COMPILE) $(LDFLAGS) -I$(BUILD)/include -shared -fPIC $(filter %.c,$^) -lm -o $@

$(SAMPLES)/generate: samples/generate/generate.c $(HEADERS) $(BUILD)/lib/libberth.so
	@mkdir -p $(@D)
	$(call STEP,CC)
	$(COMPILE) $(LDFLAGS) -I$(BUILD)/include $< $(call with_libberth,../lib) -o $@

$(SAMPLES)/words/berth.ini: samples/words/berth.ini
	@install -Dm644 $< $@

$(SAMPLES)/words/lib/libtokens.so: samples/words/tokens.c samples/words/tokens.h
	@mkdir -p $(@D)
	$(call STEP,CC)
	$(COMPILE) $(LDFLAGS) -shared -fPIC $< -o $@

$(SAMPLES)/words/words.so: samples/words/words.c $(SAMPLES)/words/lib/libtokens.so
	$(call STEP,CC)
	$(COMPILE) $(LDFLAGS) -shared -fPIC $< -L$(@D)/lib -ltokens -lsqlite3 -o $@
