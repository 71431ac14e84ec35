# Ways to get the program onto a server: a Debian package, one static file, and the sources.

DEB_MAINTAINER ?= stackpmp maintainers
ZSH_FUNCTIONS ?= $(PREFIX)/share/zsh/site-functions

DIST := $(BUILD)/stackpmp-$(VERSION).tar.gz
STATIC_BUILD := $(BUILD)/static
STATIC_SWITCHES := HTTP=0 DEBUGINFOD=0

.PHONY: deb dist static install-completion

install: install-completion

install-completion:
	install -D -m 644 packaging/completion/stackpmp.bash \
		"$(DESTDIR)$(PREFIX)/share/bash-completion/completions/stackpmp"
	install -D -m 644 packaging/completion/_stackpmp "$(DESTDIR)$(ZSH_FUNCTIONS)/_stackpmp"

deb: $(PROGRAM) ## build build/stackpmp_VERSION_ARCH.deb
	@rm -rf $(BUILD)/deb
	@umask 022 && $(MAKE) --silent install DESTDIR=$(BUILD)/deb/debian/stackpmp PREFIX=/usr \
		ZSH_FUNCTIONS=/usr/share/zsh/vendor-completions
	@packaging/make-deb $(BUILD)/deb $(VERSION) '$(DEB_MAINTAINER)' $(BUILD)

dist: ## pack the sources into build/stackpmp-VERSION.tar.gz
	@mkdir -p $(BUILD)
	@packaging/make-dist $(DIST)

static: $(PROGRAM) ## build build/stackpmp-static: one file, without HTTP and debuginfod
	@$(MAKE) --no-print-directory $(STATIC_SWITCHES) BUILD=$(STATIC_BUILD) STATIC_OF=$(BUILD) \
		$(BUILD)/stackpmp-static

ifdef STATIC_OF
override CPPFLAGS += -DLINKED_STATICALLY
# What no switch touches need not be compiled again.
SWITCH_PATTERN := HTTP|DEBUGINFOD|BPF|LINKED_STATICALLY
SWITCHED_HEADERS := $(shell grep -rlE --include='*.h' '^.\s*(el)?if.*($(SWITCH_PATTERN))' \
	$(wildcard $(SOURCE_FOLDERS)))
UNSWITCHED := $(if $(SWITCHED_HEADERS),,$(shell grep -LE '$(SWITCH_PATTERN)' $(SOURCES)))
REUSED := $(filter $(wildcard $(UNSWITCHED:%.c=$(STATIC_OF)/%.o)),$(SOURCES:%.c=$(STATIC_OF)/%.o))

$(REUSED:$(STATIC_OF)/%=$(BUILD)/%): $(BUILD)/%: $(STATIC_OF)/%
	@mkdir -p $(@D)
	@cp $< $@

# As a group, because the order in which pkg-config lists the archives is not always right.
$(STATIC_OF)/stackpmp-static: $(BUILD)/cmd/main.o $(LIBRARY)
	@echo LD $@
	@$(CC) -static -s -Wl,--gc-sections $(LDFLAGS) -o $@ $^ -Wl,--start-group $(LIBS) \
		$(shell $(PKG_CONFIG) --static --libs $(PACKAGES)) -Wl,--end-group
endif

SYSTEMD_UNITS ?= $(PREFIX)/lib/systemd/system

.PHONY: install-unit

install: install-unit

install-unit:
	install -d "$(DESTDIR)$(SYSTEMD_UNITS)"
	sed 's|@PROGRAM@|$(PREFIX)/bin/stackpmp|' packaging/stackpmp.service | \
		install -m 644 /dev/stdin "$(DESTDIR)$(SYSTEMD_UNITS)/stackpmp.service"

# The link is not part of `install`, because it hides or replaces Percona Toolkit's own pt-pmp.

COMPAT_LINK = $(DESTDIR)$(PREFIX)/bin/pt-pmp

.PHONY: install-compat

install-compat: install ## install, and add the link pt-pmp
	@if [ -e "$(COMPAT_LINK)" ] && [ ! -L "$(COMPAT_LINK)" ]; then \
		echo "$(COMPAT_LINK) exists and is not a link; move it away first" >&2; exit 1; \
	fi
	ln -sfn stackpmp "$(COMPAT_LINK)"
