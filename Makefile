# `make help` lists the targets. The parts in mk/ add tests, lint, benchmarks and packages.

VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

SOURCE_FOLDERS := base samples unwind summarize trace cmd
SOURCES := $(sort $(shell find $(wildcard $(SOURCE_FOLDERS)) -name '*.c' ! -name '*.bpf.c'))
PACKAGES := libdw libelf libunwind-generic capstone libpcre2-8 libxxhash libzstd zlib libdeflate

WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wmissing-prototypes -Wno-unused-parameter \
	    -Wno-missing-field-initializers
# Assigned late, because `make deps` may not have installed the packages yet.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))))$(PACKAGE_CFLAGS)
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -I. $(PACKAGE_CFLAGS) $(WARNINGS) \
	     $(SANITIZE) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -Wl,--as-needed -Wl,-z,now $(SANITIZE) $(LDFLAGS)
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -liberty $(MORE_LIBS)

OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o)
# Everything but main(), for the program and for the tests.
LIBRARY := $(BUILD)/libstackpmp.a
PROGRAM := $(BUILD)/stackpmp

.PHONY: all install clean help
.DELETE_ON_ERROR:

all: $(PROGRAM) ## build build/stackpmp

include $(sort $(wildcard mk/*.mk))

$(PROGRAM): $(BUILD)/cmd/main.o $(LIBRARY)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(filter-out $(BUILD)/cmd/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	@echo CC $<
	@$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

install: $(PROGRAM) ## install under PREFIX (/usr/local), staged in DESTDIR
	install -D -m 755 $(PROGRAM) "$(DESTDIR)$(PREFIX)/bin/stackpmp"
	for page in man/*.[1-9]; do \
		install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man$${page##*.}" $$page || exit; \
	done

clean: ## remove build/
	rm -rf $(BUILD)

help: ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 18

-include $(OBJECTS:.o=.d)
