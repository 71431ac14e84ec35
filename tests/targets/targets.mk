# The programs that the tests profile. TARGET_FLAGS_NAME adds compiler flags for the program NAME.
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
VARIANT_noplt := -fno-plt
VARIANT_ibt := -fcf-protection -Wl,-z,ibtplt
VARIANT_lto := -flto
VARIANT_lld := -fuse-ld=lld
VARIANT_dwarf4 := -gdwarf-4
VARIANT_dwarf5 := -gdwarf-5
VARIANT_zlib := -gz=zlib
VARIANT_exported := -rdynamic
VARIANT_mysql := -DMYSQL
VARIANT_debugframe := -fno-asynchronous-unwind-tables -fno-unwind-tables

variant_words = $(subst -, ,$(patsubst .%,%,$(suffix $1)))
variant_flags = $(foreach word,$(call variant_words,$1),\
	$(or $(VARIANT_$(word)),$(error $1: tests/targets/targets.mk has no VARIANT_$(word))))

# The builds that a test file names, so that the list stands in one place.
variants_in = $(addprefix $(TARGETS)/,\
	$(sort $(shell grep -ohE '\b[a-z_]+\.(gcc|gxx|clang)[-a-zA-Z0-9]+' /dev/null $1)))
VARIANTS := $(call variants_in,$(wildcard tests/e2e/*.bats tests/bench/*.sh))

$(VARIANTS): $$(wildcard $$(addprefix tests/targets/$$(basename $$(@F)),.c .cc)) \
	     $(wildcard tests/targets/*.h)
	@mkdir -p $(@D)
	@echo CC $@
	@$(call variant_flags,$@) -g -pthread -D_GNU_SOURCE -I. -o $@ $<

# An empty database, which each test that starts a server copies.
MARIADB_DATA := $(TARGETS)/mariadb-data

$(MARIADB_DATA):
	@echo INIT $@
	@rm -rf $@.new && mkdir -p $@.new
	@mariadb-install-db --no-defaults --datadir='$(abspath $@.new)' --skip-test-db --force \
		--auth-root-authentication-method=normal --innodb-log-file-size=4M >$@.log 2>&1 || \
		{ cat $@.log; exit 1; }
	@mv $@.new $@

TARGET_FLAGS = -O2 -g -pthread -D_GNU_SOURCE -I. $(WARNINGS)
TARGET_HEADERS := $(wildcard tests/targets/*.h)
TARGET_PROGRAMS := $(patsubst tests/targets/%,$(TARGETS)/%, \
	$(basename $(wildcard tests/targets/*.c tests/targets/*.cc)))

$(TARGETS)/%: tests/targets/%.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	@echo CC $<
	@gcc $(TARGET_FLAGS) -o $@ $< $(TARGET_FLAGS_$*)

$(TARGETS)/%: tests/targets/%.cc $(TARGET_HEADERS)
	@mkdir -p $(@D)
	@echo CXX $<
	@g++ $(filter-out -Wmissing-prototypes,$(TARGET_FLAGS)) -o $@ $< $(TARGET_FLAGS_$*)

TARGET_FLAGS_call_loop := -fstack-protector
TARGET_FLAGS_false_server := -rdynamic
TARGET_FLAGS_filtered := -rdynamic
TARGET_FLAGS_large_frames := -fno-stack-clash-protection
TARGET_FLAGS_no_syscall_file := -shared -fPIC -U_FORTIFY_SOURCE
TARGET_FLAGS_still_clock := -shared -fPIC
# Debug information would give its function a short name.
TARGET_FLAGS_long_winded := -g0

# Functions that are alike must stay apart.
TARGET_FLAGS_lock_timing := -fno-ipa-icf

MUSL_LOCK_TARGETS := build/targets/lock_scenes-musl build/targets/lock_timing-musl

# Static, so that a probe is in no file that another process runs.
build/targets/lock_timing-musl: MUSL_FLAGS := -static $(TARGET_FLAGS_lock_timing)

$(MUSL_LOCK_TARGETS): build/targets/%-musl: tests/targets/%.c tests/targets/target.h
	@mkdir -p $(@D)
	@echo CC $@
	@musl-gcc -O2 -g -D_GNU_SOURCE -I. $(MUSL_FLAGS) -o $@ $<

# Versions of a library, for tests of upgrades.
PLUGIN_FLAGS_left := -DPLUGIN_FUNCTION=left_work -DPLUGIN_FRAME=200 -Wl,--build-id=none
PLUGIN_FLAGS_next := -DPLUGIN_FUNCTION=next_work -DPLUGIN_FRAME=200 -Wl,--build-id=none
PLUGIN_FLAGS_new := -DPLUGIN_FUNCTION=new_work -DPLUGIN_FRAME=600

build/targets/plugin-%.so: tests/targets/plugins/plugin.c tests/targets/target.h
	@mkdir -p $(@D)
	@echo CC $@
	@gcc $(TARGET_FLAGS) $(PLUGIN_FLAGS_$*) -shared -fPIC -o $@ $<

build/targets/starting.so: tests/targets/plugins/starting.c tests/targets/target.h
	@mkdir -p $(@D)
	@echo CC $@
	@gcc $(TARGET_FLAGS) -shared -fPIC -o $@ $<

ROS_NODES := build/targets/ros_nodes

$(ROS_NODES): $(wildcard tests/tools/ros_nodes/*) tests/targets/target.h
	@mkdir -p $(@D)
	@echo CC $@
	@gcc $(TARGET_FLAGS) -o $@ $(filter %.c,$^) -llttng-ust -llttng-ust-common -ldl

# Test targets in other languages, and for other C libraries and processors.

OTHER := build/targets/other
GO_BUILD = GOCACHE='$(abspath $(OTHER))/go-cache' GOFLAGS= CGO_ENABLED=0 go build
AARCH64_CC := aarch64-linux-gnu-gcc
HAS_AARCH64_CC = $(shell command -v $(AARCH64_CC))
OTHER_CFLAGS := -O2 -g -pthread -D_GNU_SOURCE -I.

AARCH64_TARGETS := $(addprefix $(OTHER)/,aarch64-signed aarch64-b-key aarch64-debug-frame \
	aarch64-static aarch64-busy aarch64-go)

$(OTHER):
	@mkdir -p $@

$(OTHER)/go: tests/targets/parked.go | $(OTHER)
	@echo GO $@
	@$(GO_BUILD) -o $@ $<

$(OTHER)/go-stripped: tests/targets/parked.go | $(OTHER)
	@echo GO $@
	@$(GO_BUILD) -ldflags='-s -w' -o $@ $<

# The distribution's compiler comes first: rustup's may have no toolchain for this user.
$(OTHER)/rust: tests/targets/parked.rs | $(OTHER)
	@echo RUSTC $@
	@PATH="/usr/bin:$$PATH" rustc -O -g -o $@ $<

$(OTHER)/musl $(OTHER)/musl-static: tests/targets/call_chain.c $(wildcard tests/targets/*.h) | $(OTHER)
	@echo CC $@
	@musl-gcc $(OTHER_CFLAGS) $(if $(filter %-static,$@),-static) -o $@ $<

BUILD_busy-musl := musl-gcc
BUILD_busy-lld := clang -static-pie -fuse-ld=lld -fno-omit-frame-pointer
BUILD_busy-no-cfi := gcc -fno-asynchronous-unwind-tables -s
BUILD_aarch64-busy := $(AARCH64_CC) -mbranch-protection=standard

$(addprefix $(OTHER)/,busy-musl busy-lld busy-no-cfi aarch64-busy): tests/targets/busy_library.c | $(OTHER)
	@echo CC $@
	@$(BUILD_$(@F)) $(OTHER_CFLAGS) -g0 -o $@ $<

FLAGS_aarch64-signed := -mbranch-protection=standard
FLAGS_aarch64-b-key := -mbranch-protection=pac-ret+leaf+b-key -static
FLAGS_aarch64-debug-frame := -mbranch-protection=pac-ret -fno-asynchronous-unwind-tables \
	-fno-unwind-tables -static
FLAGS_aarch64-static := -mbranch-protection=pac-ret+leaf -fomit-frame-pointer -static

$(filter-out %-busy %-go,$(AARCH64_TARGETS)): tests/targets/call_chain.c $(wildcard tests/targets/*.h) | $(OTHER)
	@echo CC $@
	@$(AARCH64_CC) $(OTHER_CFLAGS) $(FLAGS_$(@F)) -o $@ $<

$(OTHER)/aarch64-go: tests/targets/parked.go | $(OTHER)
	@echo GO $@
	@GOARCH=arm64 $(GO_BUILD) -ldflags='-s -w' -o $@ $<

$(OTHER)/traced-go: tests/targets/traced.go | $(OTHER)
	@echo GO $@
	@$(GO_BUILD) -o $@ $<
