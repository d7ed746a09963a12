# `make install`, `uninstall`, `dist` and `deb`, and the manual pages. See docs/installing.md.

INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
ZSHDIR ?= $(DATADIR)/zsh/site-functions
PYTHON ?= /usr/bin/python3
# Where that Python looks for packages below PREFIX, if anywhere.
PYTHONDIR ?= $(or $(shell $(PYTHON) -I -c 'import site, sys; \
	print(*[each for each in site.getsitepackages() if each.startswith(sys.argv[1])][:1])' \
	$(call quote,$(PREFIX)/lib/) 2>/dev/null),$(LIBDIR)/python)
LDCONFIG ?= /sbin/ldconfig

MAN_PAGES := $(addprefix $(BUILD)/share/man/,man1/berth.1 man3/libberth.3 man5/berth.ini.5 \
	man7/berth-loaders.7 man7/berth-pack.7)
TARBALL := $(BUILD)/berth-$(VERSION).tar.gz
DISTRIBUTED := $(wildcard .ci .clang-format .clang-tidy .gitignore LICENSE* Makefile README.md \
	bootstrap config docs host loaders samples tests)

.PHONY: install uninstall dist deb man
man: $(MAN_PAGES)
# Without the converter there are no manual pages, and all else builds.
all: $(if $(shell command -v lowdown),man)

$(BUILD)/share/man/man1/berth.1: SUMMARY := run native programs with their own libraries
$(BUILD)/share/man/man1/berth.1: docs/command.md
$(BUILD)/share/man/man3/libberth.3: SUMMARY := run native code in private contexts, and unload them safely
$(BUILD)/share/man/man3/libberth.3: docs/embedding.md $(HEADERS)
$(BUILD)/share/man/man5/berth.ini.5: SUMMARY := the settings of an app
$(BUILD)/share/man/man5/berth.ini.5: docs/configuration.md
$(BUILD)/share/man/man7/berth-loaders.7: SUMMARY := writing a loader module
$(BUILD)/share/man/man7/berth-loaders.7: docs/loaders.md
$(BUILD)/share/man/man7/berth-pack.7: SUMMARY := shipping an app as one file
$(BUILD)/share/man/man7/berth-pack.7: docs/packs.md
$(MAN_PAGES): host/packaging/man-page Makefile
	@mkdir -p $(@D)
	$(call STEP,MAN)
	host/packaging/man-page $(@F) $(VERSION) '$(SUMMARY)' $(filter %.md %.h,$^) >$@

# $(call record,FILE,TEXT) changes the file only if it holds another text.
record = printf '%s\n' $(call quote,$(2)) | cmp -s - $(1) || printf '%s\n' $(call quote,$(2)) >$(1)

# One object knows the folders, so installing elsewhere than planned recompiles only that.
LIBDIR_FLAGS += -DBERTH_INCLUDEDIR_FROM_LIBDIR=$(call c_string,$(shell \
	realpath -ms --relative-to=$(call quote,$(LIBDIR)) -- $(call quote,$(INCLUDEDIR))))
$(BUILD)/obj/bootstrap/resolve/installed.c.o: $(BUILD)/obj/libdir
$(BUILD)/obj/libdir: FORCE
	@mkdir -p $(@D)
	@$(call record,$@,$(LIBDIR_FLAGS))

# `make install` takes these from the last build unless it is given others, since sudo drops them.
CHOICES := CC CPPFLAGS CFLAGS LDFLAGS SYSCONFDIR
CHOICE_RECORDS := $(addprefix $(BUILD)/obj/choices/,$(CHOICES))
$(FLAGS_RECORD): | $(CHOICE_RECORDS)
$(CHOICE_RECORDS): FORCE
	@mkdir -p $(@D)
	@$(call record,$@,$($(@F)))
ifeq ($(MAKECMDGOALS),install)
$(foreach name,$(notdir $(wildcard $(CHOICE_RECORDS))),$(if $(filter environment,$(origin $(name))),, \
	$(eval $(name) := $$(file <$(BUILD)/obj/choices/$(name)))))
endif

# Distributions pass -flto, but libberth.a can hide names only in machine code.
$(LIBRARY_OBJECTS) $(CALL_OBJECT): private LIBRARY_FLAGS += -fno-lto

pass = $(foreach name,$(1),$(name)=$(call quote,$($(name))))
INSTALLER = $(call pass,VERSION SONAME BUILD DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR \
	MANDIR ZSHDIR PYTHONDIR LDCONFIG) host/packaging/install

install: all
	@$(INSTALLER) install

uninstall:
	@$(INSTALLER) uninstall

# The files as they are, so that it also works outside a git checkout.
dist:
	@mkdir -p $(BUILD)
	tar -czf $(TARBALL) --transform 's,^,berth-$(VERSION)/,S' --sort=name --owner=0 --group=0 \
		--numeric-owner --mode=u+w,go=rX --exclude-backups --exclude='.*.sw?' \
		$(if $(SOURCE_DATE_EPOCH),--mtime=@$(SOURCE_DATE_EPOCH)) $(DISTRIBUTED)

DEB_MAINTAINER ?= The berth project <berth@example.invalid>
DEB_TREE = $(BUILD)/deb/debian/berth

deb:
	rm -rf $(DEB_TREE)
	$(MAKE) all man install BUILD=$(BUILD)/deb/build DESTDIR=$(DEB_TREE) PREFIX=/usr BINDIR=/usr/bin \
		LIBDIR=/usr/lib/$(MULTIARCH) INCLUDEDIR=/usr/include DATADIR=/usr/share \
		MANDIR=/usr/share/man ZSHDIR=/usr/share/zsh/vendor-completions SYSCONFDIR=/etc \
		PYTHONDIR=/usr/lib/python3/dist-packages
	@$(call pass,VERSION DEB_MAINTAINER DEB_ARCHITECTURE STRIP) host/packaging/deb $(BUILD)/deb $(BUILD)
