# Programs of each version of Go, for go.bats and goroutines.bats. `make test` takes Debian's and the newest.

GO_NEWEST := 1.26
GO_OTHERS := 1.13 1.14 1.15 1.16 1.17 1.18 1.20 1.21 1.22 1.23 1.24 1.25
# These are also linked by the C compiler as position-independent programs, which moves the table.
GO_WITH_C := 1.16-pie 1.24-pie 1.26-pie

NEEDS_go = $(OTHER)/go-debian/complete \
	$(if $(shell tests/scripts/install-servers --where go-$(GO_NEWEST) 2>/dev/null), \
		$(OTHER)/go-$(GO_NEWEST)/complete)

NEEDS_goroutines = $(NEEDS_go)

GO_TARGETS := $(addprefix tests/targets/,parked.go traced.go)
# For Go 1.18 and later. The one that calls C comes last, since it switches cgo on.
GO_RUNTIME_TARGETS := $(addprefix tests/targets/,queued.go switching.go calling_c.go)
GO_WITHOUT_RUNTIME := 1.13 1.14 1.15 1.16 1.16-pie 1.17

$(OTHER)/go-%/complete: $(GO_TARGETS) $(GO_RUNTIME_TARGETS) tests/scripts/build-go
	@echo GO $(@D)
	@tests/scripts/build-go $* $(@D) $(OTHER)/go-cache $(GO_TARGETS) \
		$(if $(filter $*,$(GO_WITHOUT_RUNTIME)),,$(GO_RUNTIME_TARGETS))
	@touch $@

.PHONY: deps-go test-go-versions

deps deps-bench: deps-go
test-systems: test-go-versions

deps-go:
	@tests/scripts/install-servers go-$(GO_NEWEST)

test-go-versions: $(PROGRAM)
	@tests/scripts/install-servers $(addprefix go-,$(GO_OTHERS) $(GO_NEWEST))
	@$(MAKE) --no-print-directory $(patsubst %,$(OTHER)/go-%/complete,debian $(GO_OTHERS) $(GO_WITH_C))
	@GO_VERSIONS='$(GO_OTHERS) $(GO_WITH_C)' $(RUN_TESTS) tests/e2e/go.bats
	@GO_VERSIONS='$(filter-out $(GO_WITHOUT_RUNTIME),$(GO_OTHERS) $(GO_WITH_C))' \
		$(RUN_TESTS) tests/e2e/goroutines.bats

FUZZ_FLAGS_go := -max_len=512 -use_value_profile=1
FUZZ_SEEDS_go := build/fuzz/seeds/go
FUZZ_NEEDS_go := $(FUZZ_SEEDS_go)

# A table with one function: the header, its name, its file, a program, the index and its record.
$(FUZZ_SEEDS_go):
	@mkdir -p $@
	@perl -e 'print pack q(L S C C Q8 @200 Z* @230 Z* @241 C2 @260 L11 @400), 0xfffffff1, 0, 1, 8,' \
		-e '1, 1, 0x1000, 200, 220, 230, 240, 260, "runtime.mcall", "a.s", 2, 32,' \
		-e '0, 12, 32, 0, 0, 0, 0, 1, 1, 1, 0' >$@/table

FUZZ_FLAGS_goroutines := -max_len=256 -use_value_profile=1
