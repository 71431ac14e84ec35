# Seeds for the fuzzer of core files, whose speed follows their size. A breakpoint would put the
# dynamic linker's code into the core. `linked` lacks the note that lists the mapped files.

FUZZ_SEEDS_core := build/fuzz/seeds/core
FUZZ_NEEDS_core := $(FUZZ_SEEDS_core)
FUZZ_FLAGS_core := -entropic_scale_per_exec_time=1
CORE_FILES := build/fuzz/core-files
CORE_SEED_CC := gcc -nostdlib -fno-stack-protector -Wl,--build-id,-z,noseparate-code,-z,norelro

# usage: $(call dump_seed,PROGRAM,COREDUMP_FILTER,SEED)
dump_seed = echo $(2) >/proc/self/coredump_filter; \
	gdb -nx -batch -ex 'set exec-wrapper env -i prlimit --stack=16384' \
		-ex 'set may-insert-breakpoints off' -ex run -ex 'gcore $@.new/$(3)' \
		$(CORE_FILES)/$(1) >/dev/null 2>&1

$(FUZZ_SEEDS_core): tests/fuzz/core_seed.c
	@rm -rf $@ $@.new
	@mkdir -p $@.new $(CORE_FILES)
	@$(CORE_SEED_CC) -DLIBRARY -shared -fPIC -o $(CORE_FILES)/libseed.so $<
	@$(CORE_SEED_CC) -e begin -o $(CORE_FILES)/dynamic $< -L$(CORE_FILES) -lseed \
		-Wl,-rpath,'$$ORIGIN'
	@$(CORE_SEED_CC) -e begin -DLIBRARY -DSTATIC -static -o $(CORE_FILES)/static $<
	@$(call dump_seed,static,0x33,whole)
	@$(call dump_seed,static,0x10,headers)
	@$(call dump_seed,dynamic,0x33,linked)
	@LC_ALL=C sed -i 's/ELIFCORE/NONECORE/' $@.new/linked
	@mv $@.new $@
