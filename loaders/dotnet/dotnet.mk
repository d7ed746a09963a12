# The loader for .NET programs and libraries, and its C# shim, built if there is an SDK.

# Before 4.4, make does not give its command line's variables to $(shell).
DOTNET_SDK := $(shell DOTNET_ROOT='$(DOTNET_ROOT)' loaders/dotnet/find-sdk)

ifneq ($(DOTNET_SDK),)
# $(call dotnet_newest,PATTERN UNDER THE SDK'S FOLDER)
dotnet_newest = $(lastword $(shell printf '%s\n' $(DOTNET_SDK)/$(1) | sort -V))
DOTNET_COMPILER := $(call dotnet_newest,sdk/*/Roslyn/bincore/csc.dll)
CSC = $(DOTNET_SDK)/dotnet $(DOTNET_COMPILER) -nologo -noconfig -nostdlib -deterministic \
	-optimize -unsafe -nullable:enable -warn:9999 $(if $(WERROR),-warnaserror)

DOTNET_LOADER := $(addprefix $(BUILD)/lib/berth/,dotnet.so Berth.Shim.dll Berth.Shim.runtimeconfig.json)
all: $(DOTNET_LOADER)

$(BUILD)/lib/berth/%.json: loaders/dotnet/shim/%.json
	@install -Dm644 $< $@

$(BUILD)/lib/berth/dotnet.so: $(wildcard loaders/dotnet/*.[ch] loaders/*.h) $(HEADERS) \
		$(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(call STEP,CC)
	$(COMPILE) -I$(BUILD)/include -I$(ARCH) -fPIC -fvisibility=hidden -shared $(LDFLAGS) \
		$(filter %.c,$^) -o $@

# The shim refers to the core library alone. A runtime binds that whatever its version, so the shim
# also runs on older ones, and no further assembly is loaded for it.
$(BUILD)/lib/berth/Berth.Shim.dll: $(wildcard loaders/dotnet/shim/*.cs) $(DOTNET_COMPILER)
	@mkdir -p $(@D)
	$(call STEP,CSC)
	$(CSC) -target:library -langversion:12 -out:$@ $(sort $(filter %.cs,$^)) \
		-reference:$(call dotnet_newest,shared/Microsoft.NETCore.App/*/System.Private.CoreLib.dll)
endif
