# Seeds for the fuzzer of core files: one whole core of sleep, and one with ELF headers alone.

FUZZ_SEEDS_core := build/fuzz/seeds/core
FUZZ_NEEDS_core := $(FUZZ_SEEDS_core)

$(FUZZ_SEEDS_core):
	@mkdir -p $@.new build/fuzz/core-files
	@cp /bin/sleep $$(ldd /bin/sleep | grep -o '/[^ ]*') build/fuzz/core-files
	@for filter in 0x33 0x10; do \
		echo $$filter >/proc/self/coredump_filter; \
		gdb -nx -batch --readnever -ex 'catch syscall clock_nanosleep' -ex run \
			-ex "gcore $@.new/$$filter" --args /bin/sleep 1 >/dev/null 2>&1 || exit; \
	done
	@mv $@.new $@
