# The Python package, in $(BUILD)/lib/python; and for build_backend.py, what a wheel has.

PYTHON_PACKAGE := $(patsubst host/%,$(BUILD)/lib/%,$(wildcard host/python/berth/*.py host/python/berth/py.typed))

all: $(PYTHON_PACKAGE) $(BUILD)/lib/python/berth/lib/$(SONAME)

$(PYTHON_PACKAGE): $(BUILD)/lib/%: host/%
	@install -Dm644 $< $@

$(BUILD)/lib/python/berth/lib/$(SONAME): | $(BUILD)/lib/libberth.so
	@mkdir -p $(@D)
	@ln -sf ../../../$(SONAME) $@

# A wheel's libberth has inih built in, and finds its headers and the loader of .NET beside it.
WHEEL_PACKAGE := $(BUILD)/wheel/berth
# The command goes into the environment itself, laid out as by `make install`.
WHEEL_DATA := $(BUILD)/wheel/berth-$(VERSION).data
.PHONY: wheel wheel-files
wheel-files: LIBRARY_INIH = $(STATIC_INIH)
wheel-files: core $(PYTHON_PACKAGE) $(DOTNET_LOADER)
	install -Dm644 -t $(WHEEL_PACKAGE) $(PYTHON_PACKAGE)
	install -Dm644 -t $(WHEEL_PACKAGE)/include $(HEADERS)
	install -Dsm644 --strip-program=$(STRIP) $(BUILD)/lib/$(SONAME) $(WHEEL_PACKAGE)/lib/$(SONAME)
	$(if $(DOTNET_LOADER),install -Dm644 -t $(WHEEL_PACKAGE)/lib/berth $(DOTNET_LOADER))
	install -Dsm755 --strip-program=$(STRIP) -t $(WHEEL_DATA)/scripts $(BERTH)
	install -Dm644 -t $(WHEEL_DATA)/data/include $(HEADERS)
	install -Dm644 -t $(WHEEL_DATA)/data/lib $(WHEEL_PACKAGE)/lib/$(SONAME)
	install -Dm644 -t $(WHEEL_DATA)/data/lib/berth $(BUILD)/lib/berth/*
	$(STRIP) $(WHEEL_DATA)/data/lib/berth/services.so

wheel:
	mkdir -p $(BUILD)
	$(call pass,CC) PYTHONPATH=host/python $(PYTHON) -B -c \
		'import build_backend, sys; build_backend.build_wheel(sys.argv[1])' $(BUILD)
