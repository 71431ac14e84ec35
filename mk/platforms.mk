# Test targets in other languages, and for other C libraries and processors.

OTHER := build/targets/other
GO_BUILD = GOCACHE='$(abspath $(OTHER))/go-cache' GOFLAGS= CGO_ENABLED=0 go build
AARCH64_CC := aarch64-linux-gnu-gcc
HAS_AARCH64_CC = $(shell command -v $(AARCH64_CC))
OTHER_CFLAGS := -O2 -g -pthread -D_GNU_SOURCE -I.

STEP_CHECK := $(BUILD)/tests/tools/step_check
AARCH64_TARGETS := $(addprefix $(OTHER)/,aarch64-signed aarch64-b-key aarch64-debug-frame \
	aarch64-static aarch64-busy aarch64-go)

UNSANITIZED += every_instruction

NEEDS_languages := $(addprefix $(OTHER)/,go go-stripped rust musl musl-static)
NEEDS_every_instruction = $(STEP_CHECK) $(addprefix $(OTHER)/,busy-musl busy-lld busy-no-cfi) \
	$(MARIADB_DATA)
NEEDS_aarch64_core = $(if $(HAS_AARCH64_CC),$(AARCH64_TARGETS))
NEEDS_damaged_walk = $(addprefix $(OTHER)/,busy-lld musl-static go-stripped) $(NEEDS_aarch64_core)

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

$(STEP_CHECK): %: %.o $(LIBRARY)
	@echo LD $@
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

-include $(STEP_CHECK).d
