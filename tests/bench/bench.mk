# Each tests/bench/NAME.sh prints Markdown tables.
#
#   make bench PARTS='witness' ROUNDS=11

PARTS ?= %
BENCH_NAMES := $(filter $(PARTS),$(patsubst tests/bench/%.sh,%,$(wildcard tests/bench/*.sh)))
BENCH_TOOLS := $(patsubst %.c,build/%,$(wildcard tests/bench/*.c))
OPTIMIZED_RELEASE := build/released-optimized/build/stackpmp

# BENCH_NEEDS_NAME lists the files that the part NAME needs.
$(foreach name,locks mariadb queries record record-memory serve sysbench target-cost why,\
	$(eval BENCH_NEEDS_$(name) = $(MARIADB_DATA)))
BENCH_NEEDS_first-run = $(OPTIMIZED_RELEASE) $(TARGETS)/long_calls
BENCH_NEEDS_offline = $(MARIADB_DATA) $(TARGETS)/stalled
BENCH_NEEDS_trace = $(MARIADB_DATA) $(TARGETS)/call_loop
BENCH_NEEDS_target-cost += $(TARGETS)/ping_pong $(TARGETS)/without_bpf

.PHONY: bench

bench: $(PROGRAM) $(BENCH_TOOLS) $$(call variants_in,$(addprefix tests/bench/,$(BENCH_NAMES:=.sh))) \
       $$(foreach name,$(BENCH_NAMES),$$(BENCH_NEEDS_$$(name)))
bench: ## compare with other tools (only some: PARTS='NAME...'); see deps-bench
	@$(if $(BENCH_NAMES),,$(error no part of tests/bench/ has that name))
	@for name in $(BENCH_NAMES); do STACKPMP='$(abspath $(PROGRAM))' tests/bench/$$name.sh || exit; done

$(BENCH_TOOLS): build/%: %.c $(LIBRARY)
	@mkdir -p $(@D)
	@echo CC $<
	@$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

# The tests' copy of the last release is built without optimization.
$(OPTIMIZED_RELEASE):
	@rm -rf $(dir $(@D)) && mkdir -p $(@D)
	@echo RELEASE $(RELEASE)
	@git archive $(RELEASE) | tar -x -C $(dir $(@D))
	@MAKEFLAGS= make -j"$$(nproc)" -C $(dir $(@D)) BPF=0 HTTP=0 CFLAGS=-O2 >/dev/null
