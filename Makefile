# `make help` lists the targets. Each part that is included below lies beside what it builds.
#
#   make BPF=0          builds without clang and libbpf, and so without probes
#   make HTTP=0         builds without libmicrohttpd's header, and so without --listen
#   make DEBUGINFOD=0   builds a program that never loads debuginfod's library

VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
# A cross build sets these two.
MACHINE := $(shell uname -m)
SYSROOT :=
HTTP ?= 1
export HTTP

SOURCE_FOLDERS := base samples unwind capture summarize cmd
SOURCES := $(sort $(shell find $(wildcard $(SOURCE_FOLDERS)) -name '*.c' ! -name '*.bpf.c'))
PACKAGES := libdw libelf libunwind-generic capstone libpcre2-8 libxxhash libzstd zlib liblzma \
	    jansson libseccomp ncursesw

WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wmissing-prototypes -Wno-unused-parameter \
	    -Wno-missing-field-initializers
# Assigned late, because `make deps` may not have installed the packages yet. The features of the C
# library that ncurses asks for are part of _GNU_SOURCE.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := $(filter-out -D%_SOURCE -D_XOPEN_SOURCE=%, \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))))$(PACKAGE_CFLAGS)
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -I. $(PACKAGE_CFLAGS) $(WARNINGS) \
	     $(SANITIZE) $(CPPFLAGS) $(CFLAGS)
ALL_CFLAGS += -DWITH_HTTP=$(HTTP) $(if $(filter 0,$(DEBUGINFOD)),-DWITHOUT_DEBUGINFOD)
ALL_LDFLAGS = -Wl,--as-needed -Wl,-z,now $(SANITIZE) $(LDFLAGS)
# These have no file for pkg-config, at least on older systems. The last two joined libc in 2.34.
OTHER_LIBS = -ldeflate -liberty -lunistring -ldl -pthread $(MORE_LIBS)
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(OTHER_LIBS)

OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o)
# Everything but main(), for the program and for the tests.
LIBRARY := $(BUILD)/libstackpmp.a
PROGRAM := $(BUILD)/stackpmp

.PHONY: all install clean help always
.DELETE_ON_ERROR:
.SECONDEXPANSION:

all: $(PROGRAM) ## build build/stackpmp

include capture/bpf/bpf.mk
include packaging/deps.mk packaging/packaging.mk packaging/static.mk packaging/release.mk
include tests/targets/targets.mk tests/tests.mk tests/lint.mk
include tests/bench/bench.mk tests/fuzz/fuzz.mk $(sort $(wildcard tests/systems/*.mk))

$(PROGRAM): $(BUILD)/cmd/main.o $(LIBRARY)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(filter-out $(BUILD)/cmd/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/%.o: %.c | $(BUILD)/libraries-checked
	@mkdir -p $(@D)
	@echo CC $<
	@$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# The shipped rules and the flame graph's page are part of the program.
$(BUILD)/summarize/rules/rules.o: $(wildcard summarize/rules/*.rules)
$(BUILD)/summarize/report/flame.o: $(wildcard summarize/report/page/*)

# Compiles again what depends on a switch such as BPF=0, when that has changed.
SWITCHES = BPF=$(BPF) HTTP=$(HTTP) DEBUGINFOD=$(DEBUGINFOD)$(if $(STATIC_OF), ISAL=$(ISAL))
SWITCHED := $(shell grep -lE 'WITH_(BPF|HTTP|STATIC_ISAL)|DEBUGINFOD' $(SOURCES))

$(SWITCHED:%.c=$(BUILD)/%.o) $(LIBRARY): $(BUILD)/switches

$(BUILD)/switches: always
	@mkdir -p $(@D)
	@echo '$(SWITCHES)' | cmp -s - $@ || echo '$(SWITCHES)' >$@

# One line about a missing or old library takes the place of pages from the compiler.
LIBRARY_FAULTS = $(shell PKG_CONFIG='$(PKG_CONFIG)' COMPILE='$(CC) $(CPPFLAGS) $(CFLAGS)' \
	packaging/check-libraries $(PACKAGES) libdeflate libiberty libunistring \
	$(if $(filter 0,$(HTTP)),,libmicrohttpd) $(if $(filter 0,$(BPF)),,clang))
stop_if_any = $(if $1,$(error $1))

$(BUILD)/libraries-checked: $(BUILD)/switches Makefile
	@$(call stop_if_any,$(LIBRARY_FAULTS))touch $@

INSTALLED_PROGRAM := $(PROGRAM)

install: $(INSTALLED_PROGRAM) ## install under PREFIX (/usr/local), staged in DESTDIR
	install -D -m 755 $(INSTALLED_PROGRAM) "$(DESTDIR)$(PREFIX)/bin/stackpmp"
	for page in man/*.[1-9]; do \
		install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man$${page##*.}" $$page || exit; \
	done

clean: ## remove build/
	rm -rf $(BUILD)

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 18

-include $(OBJECTS:.o=.d)
