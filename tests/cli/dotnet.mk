# The .NET programs of the tests and benchmarks: tests/fixtures/dotnet/NAME.cs becomes
# $(DOTNET_FIXTURES)/NAME.dll, with a runtimeconfig.json.

ifneq ($(DOTNET_SDK),)
DOTNET_FIXTURES := $(BUILD)/tests/dotnet
DOTNET_REFERENCES := $(call dotnet_newest,packs/Microsoft.NETCore.App.Ref/*/ref/net*)
DOTNET_PROGRAMS := $(patsubst tests/fixtures/dotnet/%.cs,$(DOTNET_FIXTURES)/%.dll, \
	$(wildcard tests/fixtures/dotnet/*.cs))
DOTNET_LIBRARIES := $(addprefix $(DOTNET_FIXTURES)/,first/Greeting.dll second/Greeting.dll \
	de/Greeting.resources.dll)
FIXTURE_CSC = $(CSC) -out:$@ @$(DOTNET_FIXTURES)/references.rsp

test-programs: $(DOTNET_PROGRAMS) $(DOTNET_LIBRARIES) $(DOTNET_FIXTURES)/part/Part.dll

$(DOTNET_FIXTURES)/references.rsp: $(DOTNET_COMPILER)
	@mkdir -p $(@D)
	@printf -- '-reference:%s\n' $(DOTNET_REFERENCES)/*.dll >$@

$(DOTNET_FIXTURES)/%.runtimeconfig.json: $(DOTNET_COMPILER)
	@mkdir -p $(@D)
	@printf '{"runtimeOptions": {"framework": {"name": "%s", "version": "%s.0"}}}\n' \
		Microsoft.NETCore.App $(patsubst net%,%,$(notdir $(DOTNET_REFERENCES))) >$@

$(DOTNET_PROGRAMS): $(DOTNET_FIXTURES)/%.dll: tests/fixtures/dotnet/%.cs \
		$(DOTNET_FIXTURES)/references.rsp $(DOTNET_FIXTURES)/%.runtimeconfig.json
	$(FIXTURE_CSC) $< $(addprefix -reference:,$(filter %.dll,$^))
$(DOTNET_FIXTURES)/probe.dll: $(DOTNET_FIXTURES)/first/Greeting.dll

$(DOTNET_LIBRARIES): $(DOTNET_FIXTURES)/references.rsp
	@mkdir -p $(@D)
	$(FIXTURE_CSC) -target:library $(if $(findstring /second/,$@),-define:SECOND) $(filter %.cs,$^)
$(filter %/Greeting.dll,$(DOTNET_LIBRARIES)): tests/fixtures/dotnet/libraries/Greeting.cs
$(DOTNET_FIXTURES)/part/Part.dll: tests/fixtures/dotnet/libraries/Part.cs $(DOTNET_FIXTURES)/first/Greeting.dll
	@mkdir -p $(@D)
	$(FIXTURE_CSC) -target:library $< -reference:$(word 2,$^)
$(DOTNET_FIXTURES)/de/Greeting.resources.dll: tests/fixtures/dotnet/libraries/Greeting.resources.cs
endif
