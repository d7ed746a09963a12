# `make` builds into build/, laid out as installed.
# docs/developing.md and docs/installing.md list the other targets.

VERSION := 1.2.0
SONAME := libberth.so.1

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
SYSCONFDIR ?= /etc
BUILD ?= build
CFLAGS ?= -O2 -g
# A cross compiler has these tools of its own.
tool_of_cc = $(shell $(CC) -print-prog-name=$(1))
OBJCOPY ?= $(call tool_of_cc,objcopy)
STRIP ?= $(call tool_of_cc,strip)

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wmissing-prototypes -Wstrict-prototypes \
	-Wformat=2 -Wundef -Wvla -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE := -std=c11 -D_GNU_SOURCE
quote = '$(subst ','\'',$(1))'
c_string = $(call quote,"$(subst ",\",$(subst \,\\,$(1)))")
# The processor's folder. For a processor without one, any other gives the refusal.
ARCH := $(dir $(firstword $(wildcard \
	bootstrap/arch/$(shell $(CC) -dumpmachine 2>/dev/null | cut -d- -f1)/arch.mk bootstrap/arch/*/arch.mk)))
include $(ARCH)arch.mk
PROCESSOR := $(notdir $(ARCH:/=))
LIBRARY_FLAGS = -I$(ARCH) -DBERTH_LD_CACHE_FLAGS=$(LD_CACHE_FLAGS) \
	-Ibootstrap -Iconfig -Iloaders -DBERTH_RELEASE='"$(VERSION)"' $(LIBDIR_FLAGS) \
	-DBERTH_SYSCONFDIR=$(call c_string,$(SYSCONFDIR)) -DBERTH_SYSTEM_LIB='"$(SYSTEM_LIB)"'
LIBDIR_FLAGS := -DBERTH_LIBDIR=$(call c_string,$(LIBDIR)) -DBERTH_LIBDIR_FROM_BINDIR=$(call c_string,$(shell \
	realpath -ms --relative-to=$(call quote,$(BINDIR)) -- $(call quote,$(LIBDIR))))
# What ld.so has for $LIB.
SYSTEM_LIB := $(if $(shell $(CC) -print-multiarch 2>/dev/null),lib/$(MULTIARCH),lib64)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(ARCH_FLAGS) $(CPPFLAGS) $(CFLAGS)
OBJECT_FLAGS := -fPIC -fvisibility=hidden -ffunction-sections -MMD -MP

# A recipe prints one short line, or with V=1 its commands.
ifeq ($(V),)
.SILENT:
STEP = $(if $(findstring s,$(firstword -$(MAKEFLAGS))),,@echo '  $(1) $(@:$(BUILD)/%=%)')
endif

BERTH := $(BUILD)/bin/berth
HEADERS := $(addprefix $(BUILD)/include/,berth.h berth_app.h berth_loader.h)
LIBRARY_SOURCES := $(wildcard config/*.c loaders/*.c loaders/system/*.c loaders/source/*.c \
	bootstrap/*/*.c bootstrap/hooks/*/*.c bootstrap/contain/*/*.c $(ARCH)*.c $(ARCH)*.S)
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%=$(BUILD)/obj/%.o)
# These are compiled as one file, so that a guarded pointer's call has their functions inline.
# Without that the benchmark python-contained misses its limit.
CALL_SOURCES := $(addprefix bootstrap/,base/process.c glibc/abandoning.c glibc/exceptions.c \
	glibc/libc_locals.c glibc/shelter.c glibc/thread_record.c context/frame.c context/handle.c \
	context/members.c contain/kernel/child_calls.c contain/libc/copy.c contain/stop/call_stacks.c \
	contain/stop/kept_handlers.c contain/stop/visit.c contain/stop/visitors.c contain/stop/watch.c \
	runtime/function_call.c)
CALL_OBJECT := $(BUILD)/obj/calls.o
LINKED_OBJECTS := $(CALL_OBJECT) $(filter-out $(CALL_SOURCES:%=$(BUILD)/obj/%.o),$(LIBRARY_OBJECTS))
HOST_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(wildcard host/*.c host/*/*.c))

LIBRARY_INIH = -linih
# The command starts faster with inih built in, where the system has a static one.
STATIC_INIH = $(or $(wildcard $(shell $(CC) -print-file-name=libinih.a)),-linih)
# For samples, tests and benchmarks: $(call with_libberth,PATH FROM THE PROGRAM TO lib/).
with_libberth = -L$(BUILD)/lib -lberth -Wl,-rpath,'$$ORIGIN/$(1)'

.PHONY: all core clean setup
.DELETE_ON_ERROR:
all: core
core: $(BERTH) $(BUILD)/processor $(HEADERS) $(BUILD)/include/berth.hpp $(BUILD)/lib/libberth.so $(BUILD)/lib/libberth.a \
	$(BUILD)/lib/berth/audit.so $(BUILD)/lib/berth/services.so

# Objects are rebuilt when the compiler or a flag changes. LIBDIR concerns one: see host/packaging/install.mk.
FLAGS_RECORD := $(BUILD)/obj/flags
$(FLAGS_RECORD): export RECORD = $(filter-out -Werror,$(COMPILE)) $(OBJECT_FLAGS) $(LDFLAGS) \
	$(subst $(LIBDIR_FLAGS),,$(LIBRARY_FLAGS))
$(FLAGS_RECORD): FORCE
	@mkdir -p $(@D)
	@printf '%s\n' "$$RECORD" | cmp -s - $@ || { \
		$(CC) $(CPPFLAGS) $(CFLAGS) -I$(ARCH) -E bootstrap/glibc/platform.h >/dev/null && \
		printf '%s\n' "$$RECORD" >$@; }
FORCE:

$(BUILD)/processor: $(FLAGS_RECORD)
	@echo $(PROCESSOR) >$@

$(BUILD)/include/%: bootstrap/%
	@install -Dm644 $< $@
$(BUILD)/include/%.h: loaders/%.h
	@install -Dm644 $< $@

# The command sees the public headers only, and the processor's name and sizes in target.h.
$(HOST_OBJECTS): $(BUILD)/obj/%.o: % $(HEADERS) $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(call STEP,CC)
	$(COMPILE) -Ihost -I$(BUILD)/include -I$(ARCH) $(OBJECT_FLAGS) -c $< -o $@

$(LIBRARY_OBJECTS): $(BUILD)/obj/%.o: % $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(call STEP,CC)
	$(COMPILE) $(LIBRARY_FLAGS) $(OBJECT_FLAGS) -c $< -o $@

$(CALL_OBJECT): $(CALL_SOURCES) $(FLAGS_RECORD)
	$(call STEP,CC)
	$(COMPILE) $(LIBRARY_FLAGS) $(OBJECT_FLAGS) \
		$(addprefix -include ,$(CALL_SOURCES)) -xc -c /dev/null -o $@

# Never unloaded, since the process keeps pointers to its handlers.
$(BUILD)/lib/libberth.so: $(LINKED_OBJECTS) bootstrap/libberth.map
	@mkdir -p $(@D)
	$(call STEP,LD)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -static-libgcc -Wl,-soname,$(SONAME),-z,nodelete \
		-Wl,-Bsymbolic-functions,--version-script=bootstrap/libberth.map $(LINKED_OBJECTS) \
		$(LIBRARY_INIH) -o $@.$(VERSION)
	ln -sf libberth.so.$(VERSION) $(@D)/$(SONAME)
	ln -sf $(SONAME) $@

# One object, so that internal names cannot clash with a host's.
$(BUILD)/lib/libberth.a: $(LINKED_OBJECTS)
	@mkdir -p $(@D)
	$(call STEP,AR)
	$(CC) -r -nostdlib $^ -o $(BUILD)/obj/berth.o
	$(OBJCOPY) --localize-hidden $(BUILD)/obj/berth.o
	$(AR) rcs $@ $(BUILD)/obj/berth.o

# A start is mostly page faults, so the command has few mappings, and its small variables lie together.
# So do the functions that a start executes, which `make start-functions` lists anew; a stale name does
# no harm. Without that the benchmark `run` misses its limit once the command has been read from disk.
# It is copied into place, since the kernel maps a file more quickly that was not written through a mapping.
$(BERTH): $(HOST_OBJECTS) $(BUILD)/lib/libberth.a host/start_functions.txt
	@mkdir -p $(@D)
	$(call STEP,LD)
	$(CC) -r -nostdlib $(filter %.o %.a,$^) -o $(BUILD)/obj/command.o
	xargs printf -- '--rename-section .text.%s=.text.startup\n' <host/start_functions.txt | \
		xargs $(OBJCOPY) $(BUILD)/obj/command.o
	$(CC) $(CFLAGS) -Wl,-z,noseparate-code,--sort-section=name $(LDFLAGS) -static-libgcc \
		$(BUILD)/obj/command.o $(STATIC_INIH) -o $(BUILD)/obj/berth
	install $(BUILD)/obj/berth $@

# For what runs before libc, or without it: no flags that could bring in a runtime.
FREESTANDING = $(CC) $(LANGUAGE) $(WARNINGS) -O2 -fPIC -nostdlib -ffreestanding -fno-builtin \
	-fno-stack-protector -fvisibility=hidden -U_FORTIFY_SOURCE -Ibootstrap -I$(ARCH) \
	$(ARCH_FREESTANDING) -Wl,-z,noseparate-code,-z,norelro,--sort-section=name

$(BUILD)/lib/berth/audit.so: $(wildcard bootstrap/run/audit/* $(ARCH)*.h) $(FLAGS_RECORD)
	@mkdir -p $(@D)
	$(call STEP,LD)
	$(FREESTANDING) -shared $(filter %.c,$^) -o $@

$(BUILD)/lib/berth/services.so: host/services/module/services.c $(BUILD)/lib/libberth.so \
		$(patsubst %,$(BUILD)/obj/host/%.c.o,app app_folder app_program app_run app_settings launcher \
		options report)
	@mkdir -p $(@D)
	$(call STEP,LD)
	$(COMPILE) $(LDFLAGS) -Ihost -I$(BUILD)/include -fPIC -fvisibility=hidden -shared \
		$(filter %.c %.o,$^) $(call with_libberth,..) -o $@

clean:
	rm -rf $(BUILD)

# `make setup run` needs only what the samples do. Other goals wait for it, even under -j.
setup:
	@tests/setup $(if $(filter-out setup run all install,$(MAKECMDGOALS)),all, \
		$(if $(filter-out setup,$(MAKECMDGOALS)),build,all))
ifneq ($(filter setup,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

include $(wildcard loaders/*/*.mk host/*/*.mk samples/*.mk tests/*.mk tests/*/*.mk)
-include $(LIBRARY_OBJECTS:.o=.d) $(CALL_OBJECT:.o=.d) $(HOST_OBJECTS:.o=.d)
