# The cmocka programs, and the fixture libraries that they load.
#
# tests/api/TOPIC_test.c becomes $(BUILD)/tests/api/TOPIC_test, linked with support.c and
# libberth.so.
#
# tests/fixtures/TOPIC/NAME.so.c (or .so.cpp, .so.f90, .so.rs) becomes
# $(BUILD)/tests/fixtures/TOPIC/NAME.so, which a test names as fixture("TOPIC/NAME.so"). Its soname
# is its file's name. Anything more goes into a fragment of the topic's own, tests/api/TOPIC.mk:
#
#     $(BUILD)/tests/fixtures/shop/shop.so: private EXTRA_FLAGS = -fopenmp -lz
#     $(BUILD)/tests/fixtures/shop/shop.so: $(BUILD)/tests/fixtures/shop/libcart.so  # links it
#     $(BUILD)/tests/api/shop_test: private EXTRA_FLAGS = -lm
#     $(BUILD)/tests/api/shop_test: tests/api/shop_model.c                         # one more source
#
#     test-programs: $(BUILD)/tests/fixtures/shop/v2/libcart.so                      # a second build
#     $(BUILD)/tests/fixtures/shop/v2/libcart.so: tests/fixtures/shop/libcart.so.c
#     	$(C_FIXTURE) -DVERSION=2

API_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/api/*_test.c))
API_SUPPORT := $(BUILD)/tests/api/support.o
API_FIXTURES := $(addprefix $(BUILD)/,$(basename \
	$(wildcard $(addprefix tests/fixtures/*/*.so.,c cpp f90 rs))))

test-programs: $(API_TESTS) $(API_FIXTURES)

$(API_SUPPORT): tests/api/support.c tests/api/support.h $(HEADERS) $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(COMPILE) -I$(BUILD)/include -c $< -o $@

$(API_TESTS): $(BUILD)/%: %.c $(API_SUPPORT) $(wildcard tests/api/*.h) | $(BUILD)/lib/libberth.so
	$(COMPILE) -I$(BUILD)/include $(LDFLAGS) $(filter %.c %.o %.so,$^) $(EXTRA_FLAGS) \
		$(call with_libberth,../../lib) -lcmocka -o $@

# Fixtures do not take CFLAGS: a test relies on how they are built.
FIXTURE_FLAGS = -shared -fPIC -O1 -g -Wl,-soname,$(@F) $< $(filter %.so,$^) \
	$(if $(filter %.so,$^),-Xlinker -rpath -Xlinker '$$ORIGIN') $(EXTRA_FLAGS) -o $@
C_FIXTURE = mkdir -p $(@D) && $(CC) $(LANGUAGE) $(WARNINGS) -I$(BUILD)/include $(FIXTURE_FLAGS)

$(BUILD)/tests/fixtures/%.so: tests/fixtures/%.so.c $(HEADERS)
	$(C_FIXTURE)

$(BUILD)/tests/fixtures/%.so: tests/fixtures/%.so.cpp $(HEADERS)
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(filter-out %-prototypes,$(WARNINGS)) -I$(BUILD)/include $(FIXTURE_FLAGS)

$(BUILD)/tests/fixtures/%.so: tests/fixtures/%.so.f90
	@mkdir -p $(@D)
	gfortran -Wall -J$(@D) $(FIXTURE_FLAGS)

$(BUILD)/tests/fixtures/%.so: tests/fixtures/%.so.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc --edition 2021 --crate-type cdylib --crate-name $(*F) -O $< $(EXTRA_FLAGS) -o $@
