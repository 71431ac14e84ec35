# What the tests and the benchmark of `stackpmp locks` need.

BPF_TESTS += locks_watch locks_hold apportion

MUSL_LOCK_TARGETS := build/targets/lock_scenes-musl build/targets/lock_timing-musl
NEEDS_locks = $(MARIADB_DATA) $(MUSL_LOCK_TARGETS) $(MADE_UP_SAMPLES)
NEEDS_locks_watch = $(MARIADB_DATA)
NEEDS_locks_hold = $(MARIADB_DATA) $(MUSL_LOCK_TARGETS)
BENCH_NEEDS_locks = $(MARIADB_DATA)

# Functions that are alike must stay apart.
TARGET_FLAGS_lock_timing := -fno-ipa-icf

# Static, so that a probe is in no file that another process runs.
build/targets/lock_timing-musl: MUSL_FLAGS := -static $(TARGET_FLAGS_lock_timing)

$(MUSL_LOCK_TARGETS): build/targets/%-musl: tests/targets/%.c tests/targets/target.h
	@mkdir -p $(@D)
	@echo CC $@
	@musl-gcc -O2 -g -D_GNU_SOURCE -I. $(MUSL_FLAGS) -o $@ $<
