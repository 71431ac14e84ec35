# Unit tests (tests/unit/NAME_test.c), end-to-end tests (tests/e2e/NAME.bats) and the programs
# that they profile (tests/targets/NAME.c, NAME.cc).
#
#   make test TESTS='base options'   only the files of these names
#   make test-e2e FILTER=REGEX       only the bats tests whose titles match

TESTS ?= %

# Each tests/tools/NAME.c is a program that is linked with the product's code.
TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
MADE_UP_SAMPLES := $(BUILD)/tests/tools/made_up_samples

RELEASE := 33a99c6
RELEASED := build/released/complete

# The tests that BPF=0 leaves out, and the end-to-end tests that test-sanitize leaves out
# unless TESTS names them, so that CI stays short.
BPF_TESTS := linux_% apportion locks_hold locks_watch probe record_bpf record_queries stays \
	task_iterator trace trace_programs
UNSANITIZED := flame_page runtime_dumps linux_% healthy_servers elfutils released completion \
	every_instruction old_libraries packages glibc harm jvm limits record record_bpf stalls

# NEEDS_NAME lists the files to build before the test NAME runs.
NEEDS_aarch64_core = $(if $(HAS_AARCH64_CC),$(AARCH64_TARGETS))
NEEDS_damaged_walk = $(addprefix $(OTHER)/,busy-lld musl-static go-stripped) $(NEEDS_aarch64_core)
NEEDS_diff = $(MADE_UP_SAMPLES)
NEEDS_elfutils = $(BUILD)/tests/unit/symbolizer_test
NEEDS_every_instruction = $(BUILD)/tests/tools/step_check $(MARIADB_DATA) \
	$(addprefix $(OTHER)/,busy-musl busy-lld busy-no-cfi)
NEEDS_flame = $(MADE_UP_SAMPLES)
NEEDS_flame_page = $(MADE_UP_SAMPLES) $(MARIADB_DATA)
NEEDS_healthy_servers = $(MARIADB_DATA)
NEEDS_import = $(MARIADB_DATA)
NEEDS_languages = $(addprefix $(OTHER)/,go go-stripped rust musl musl-static)
NEEDS_limits = $(TARGETS)/plugin-old.so $(TARGETS)/plugin-new.so
NEEDS_locks = $(MARIADB_DATA) $(MUSL_LOCK_TARGETS) $(MADE_UP_SAMPLES)
NEEDS_locks_hold = $(MARIADB_DATA) $(MUSL_LOCK_TARGETS)
NEEDS_locks_watch = $(MARIADB_DATA)
NEEDS_mariadb = $(MARIADB_DATA)
NEEDS_packages = deb dist static $(if $(filter x86_64,$(MACHINE)),release-x86_64)
NEEDS_perfetto = $(MADE_UP_SAMPLES)
NEEDS_pprof = $(MADE_UP_SAMPLES)
NEEDS_probe_places = $(BUILD)/tests/tools/probe_places
NEEDS_production = $(TARGETS)/plugin-old.so $(TARGETS)/plugin-new.so
NEEDS_queries = $(MARIADB_DATA)
NEEDS_record_bpf = $(addprefix $(BUILD)/tests/tools/,dump_sampling_ring fill_bpf_table)
NEEDS_record_queries = $(MARIADB_DATA)
NEEDS_released = $(RELEASED) $(MADE_UP_SAMPLES)
NEEDS_ros2 = $(ROS_NODES)
NEEDS_serve = $(MARIADB_DATA)
NEEDS_serve_stalls = $(MARIADB_DATA)
NEEDS_serve_http = $(MARIADB_DATA)
NEEDS_spans = $(MADE_UP_SAMPLES)
NEEDS_stalls = $(MARIADB_DATA)
NEEDS_symbol_limits = $(TARGETS)/plugin-old.so
NEEDS_true_stacks = $(TARGETS)/plugin-left.so $(TARGETS)/plugin-next.so
NEEDS_top = $(MARIADB_DATA)
NEEDS_why_mysql = $(MARIADB_DATA)
NEEDS_trace = $(TARGETS)/starting.so
NEEDS_trace_programs = $(MARIADB_DATA) $(OTHER)/traced-go

UNIT_NAMES := $(filter $(TESTS),$(patsubst tests/unit/%_test.c,%,$(wildcard tests/unit/*_test.c)))
E2E_NAMES := $(filter $(TESTS),$(patsubst tests/e2e/%.bats,%,$(wildcard tests/e2e/*.bats)))
E2E_NAMES := $(filter-out $(if $(SANITIZE),$(filter-out $(subst %,,$(TESTS)),$(UNSANITIZED))),$(E2E_NAMES))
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

# The last release, where there is a history to take it from.
$(RELEASED):
	@rm -rf $(@D) && mkdir -p $(@D)
	@if git cat-file -e $(RELEASE) 2>/dev/null; then \
		echo RELEASE $(RELEASE) && git archive $(RELEASE) | tar -x -C $(@D) && \
		MAKEFLAGS= make -C $(@D) BPF=0 HTTP=0 CFLAGS=-O0 >/dev/null; \
	fi
	@touch $@

$(TOOLS): %: %.o $(LIBRARY)
	@echo LD $@
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

-include $(UNIT_PROGRAMS:=.d) $(TOOLS:=.d)

.PHONY: demo

demo: $(PROGRAM) build/targets/stalled ## start a small stalled program and print its summary
	@tests/scripts/demo $^
