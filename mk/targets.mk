# More builds of the programs in tests/targets/, and what else the end-to-end tests need.
#
# build/targets/NAME.WORD-WORD... is NAME built with the flags that the words stand for: a
# compiler first, then any of the VARIANT_ words below.

# Targets are never sanitized, because that would change their stacks; all builds share them.
TARGETS := build/targets

VARIANT_gcc := gcc
VARIANT_clang := clang
VARIANT_gxx := g++
VARIANT_clangxx := clang++
VARIANT_O0 := -O0
VARIANT_O2 := -O2 -fomit-frame-pointer
VARIANT_fp := -fno-omit-frame-pointer
VARIANT_nopie := -fno-pie -no-pie
VARIANT_static := -static
VARIANT_lto := -flto
VARIANT_lld := -fuse-ld=lld
VARIANT_dwarf4 := -gdwarf-4
VARIANT_dwarf5 := -gdwarf-5
VARIANT_zlib := -gz=zlib
VARIANT_debugframe := -fno-asynchronous-unwind-tables -fno-unwind-tables

variant_words = $(subst -, ,$(patsubst .%,%,$(suffix $1)))
variant_flags = $(foreach word,$(call variant_words,$1),\
	$(or $(VARIANT_$(word)),$(error $1: mk/targets.mk has no VARIANT_$(word))))

# The builds that a test file names, so that the list stands in one place.
variants_in = $(addprefix $(TARGETS)/,\
	$(sort $(shell grep -ohE '\b[a-z_]+\.(gcc|gxx|clang)[-a-zA-Z0-9]+' /dev/null $1)))
VARIANTS := $(call variants_in,$(wildcard tests/e2e/*.bats tests/bench/*.sh))

.SECONDEXPANSION:

$(VARIANTS): $$(wildcard $$(addprefix tests/targets/$$(basename $$(@F)),.c .cc)) \
	     $(wildcard tests/targets/*.h)
	@mkdir -p $(@D)
	@echo CC $@
	@$(call variant_flags,$@) -g -pthread -D_GNU_SOURCE -I. -o $@ $<

# An empty database, which each test that starts a server copies.
MARIADB_DATA := $(TARGETS)/mariadb-data
NEEDS_mariadb := $(MARIADB_DATA)

$(MARIADB_DATA):
	@echo INIT $@
	@rm -rf $@.new && mkdir -p $@.new
	@mariadb-install-db --no-defaults --datadir='$(abspath $@.new)' --skip-test-db --force \
		--auth-root-authentication-method=normal --innodb-log-file-size=4M >$@.log 2>&1 || \
		{ cat $@.log; exit 1; }
	@mv $@.new $@
