# Programs of each version of Go, for tests/e2e/go.bats. `make test` takes Debian's and the newest.

GO_NEWEST := 1.26
GO_OTHERS := 1.13 1.14 1.15 1.16 1.17 1.18 1.20 1.21 1.22 1.23 1.24 1.25
# These are also linked by the C compiler as position-independent programs, which moves the table.
GO_WITH_C := 1.16-pie 1.24-pie 1.26-pie

NEEDS_go = $(OTHER)/go-debian/complete \
	$(if $(shell tests/scripts/install-servers --where go-$(GO_NEWEST) 2>/dev/null), \
		$(OTHER)/go-$(GO_NEWEST)/complete)

$(OTHER)/go-%/complete: tests/targets/parked.go tests/targets/traced.go tests/scripts/build-go
	@echo GO $(@D)
	@tests/scripts/build-go $* $(@D) $(OTHER)/go-cache $(filter %.go,$^)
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

FUZZ_FLAGS_go := -max_len=512 -use_value_profile=1
FUZZ_SEEDS_go := build/fuzz/seeds/go
FUZZ_NEEDS_go := $(FUZZ_SEEDS_go)

# A table with one function: the header, its name, its file, a program, the index and its record.
$(FUZZ_SEEDS_go):
	@mkdir -p $@
	@perl -e 'print pack q(L S C C Q8 @200 Z* @230 Z* @241 C2 @260 L11 @400), 0xfffffff1, 0, 1, 8,' \
		-e '1, 1, 0x1000, 200, 220, 230, 240, 260, "runtime.mcall", "a.s", 2, 32,' \
		-e '0, 12, 32, 0, 0, 0, 0, 1, 1, 1, 0' >$@/table
