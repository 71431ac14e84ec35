# Unit tests (tests/unit/NAME_test.c), end-to-end tests (tests/e2e/NAME.bats) and the programs
# that they profile (tests/targets/NAME.c, NAME.cc).
#
#   make test TESTS='base options'   only the files of these names
#   make test-e2e FILTER=REGEX       only the bats tests whose titles match
#
# Another mk file may set:
#   TARGET_FLAGS_NAME   more compiler flags for the target NAME
#   NEEDS_NAME          files to build before the test NAME runs
#   UNSANITIZED         (+=) end-to-end tests that test-sanitize leaves out

TESTS ?= %
TARGET_FLAGS = -O2 -g -pthread -D_GNU_SOURCE -I. $(WARNINGS)
TARGET_HEADERS := $(wildcard tests/targets/*.h)
TARGET_PROGRAMS := $(patsubst tests/targets/%,$(TARGETS)/%, \
	$(basename $(wildcard tests/targets/*.c tests/targets/*.cc)))

UNIT_NAMES := $(filter $(TESTS),$(patsubst tests/unit/%_test.c,%,$(wildcard tests/unit/*_test.c)))
E2E_NAMES := $(filter $(TESTS),$(patsubst tests/e2e/%.bats,%,$(wildcard tests/e2e/*.bats)))
E2E_NAMES := $(filter-out $(if $(SANITIZE),$(UNSANITIZED)),$(E2E_NAMES))
ifeq ($(BPF),0)
E2E_NAMES := $(filter-out $(BPF_TESTS),$(E2E_NAMES))
UNIT_NAMES := $(filter-out $(BPF_TESTS),$(UNIT_NAMES))
endif
UNIT_PROGRAMS := $(UNIT_NAMES:%=$(BUILD)/tests/unit/%_test)
E2E_FILES := $(E2E_NAMES:%=tests/e2e/%.bats)

UNIT_NEEDS = $(UNIT_PROGRAMS) $(foreach name,$(UNIT_NAMES),$(NEEDS_$(name)))
E2E_NEEDS = $(if $(E2E_NAMES),$(PROGRAM) $(TARGET_PROGRAMS)) $(call variants_in,$(E2E_FILES)) \
	$(foreach name,$(E2E_NAMES),$(NEEDS_$(name)))

RUN_TESTS = STACKPMP='$(abspath $(PROGRAM))' TARGETS='$(abspath $(TARGETS))' tests/scripts/run-tests

.PHONY: test test-unit test-e2e test-sanitize
.SECONDEXPANSION:

test: $$(UNIT_NEEDS) $$(E2E_NEEDS) ## run the tests (only some: TESTS='NAME...')
	@$(RUN_TESTS) $(E2E_FILES) $(UNIT_PROGRAMS)

test-unit: $$(UNIT_NEEDS) ## run the unit tests
	@$(RUN_TESTS) $(UNIT_PROGRAMS)

test-e2e: $$(E2E_NEEDS) ## run the end-to-end tests
	@$(RUN_TESTS) $(E2E_FILES)

# With clang both sanitizers share one runtime, so that log_path catches the reports of both.
test-sanitize: ## run the tests under ASan and UBSan
	@$(MAKE) --no-print-directory test BUILD=build/sanitize CC=clang CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer'

$(UNIT_PROGRAMS): %: %.o $(LIBRARY)
	@echo LD $@
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(TARGETS)/%: tests/targets/%.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	@echo CC $<
	@gcc $(TARGET_FLAGS) -o $@ $< $(TARGET_FLAGS_$*)

$(TARGETS)/%: tests/targets/%.cc $(TARGET_HEADERS)
	@mkdir -p $(@D)
	@echo CXX $<
	@g++ $(filter-out -Wmissing-prototypes,$(TARGET_FLAGS)) -o $@ $< $(TARGET_FLAGS_$*)

-include $(UNIT_PROGRAMS:=.d)
