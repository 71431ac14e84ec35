# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, built under ASan and UBSan.
#
#   make fuzz FUZZERS='import' FUZZ_SECONDS=60
#
# The corpus grows in build/fuzz/corpus/NAME/, and an input that fails is left in
# build/fuzz/found/. Run build/fuzz/tests/fuzz/NAME_fuzz on such a file to see the failure again.
#
# The end of this file may set, for each target:
#   FUZZ_SEEDS_NAME   folders of inputs to start from (tests/data)
#   FUZZ_FLAGS_NAME   more options for libFuzzer
#   FUZZ_NEEDS_NAME   files to build first, such as seeds

FUZZERS ?= %
FUZZ_SECONDS ?= 300
FUZZ_BUILD := build/fuzz
FUZZ_NAMES := $(filter $(FUZZERS),$(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c)))
FUZZ_PROGRAMS := $(FUZZ_NAMES:%=$(FUZZ_BUILD)/tests/fuzz/%_fuzz)
FUZZ_RUNS := $(FUZZ_NAMES:%=fuzz-run-%)
FUZZ_SANITIZE := -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
		 -fno-omit-frame-pointer

.PHONY: fuzz fuzz-build $(FUZZ_RUNS)

fuzz: $(FUZZ_RUNS) ## fuzz each parser for FUZZ_SECONDS (only some: FUZZERS='NAME...')
	@$(if $(FUZZ_NAMES),,$(error no target in tests/fuzz/ has that name))

fuzz-build:
	@$(MAKE) --no-print-directory $(FUZZ_PROGRAMS) BUILD=$(FUZZ_BUILD) CC=clang \
		CFLAGS='-O1 -g' SANITIZE='$(FUZZ_SANITIZE)'

$(FUZZ_RUNS): fuzz-run-%: fuzz-build $$(FUZZ_NEEDS_$$*)
	@mkdir -p $(FUZZ_BUILD)/corpus/$* $(FUZZ_BUILD)/found
	@echo FUZZ $*
	@$(FUZZ_BUILD)/tests/fuzz/$*_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=25 \
		-artifact_prefix=$(FUZZ_BUILD)/found/$*- $(FUZZ_FLAGS_$*) \
		$(FUZZ_BUILD)/corpus/$* $(or $(FUZZ_SEEDS_$*),tests/data) \
		2>$(FUZZ_BUILD)/$*.log || { tail -n 60 $(FUZZ_BUILD)/$*.log; exit 1; }
	@tail -n 2 $(FUZZ_BUILD)/$*.log

$(FUZZ_PROGRAMS): %: %.o $(LIBRARY)
	@echo LD $@
	@$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

-include $(FUZZ_PROGRAMS:=.d)

FUZZ_FLAGS_postgresql := -max_len=128
# It plays a server, whose variables are exported.
$(FUZZ_BUILD)/tests/fuzz/postgresql_fuzz: ALL_LDFLAGS += -rdynamic
FUZZ_FLAGS_why := -max_len=384
FUZZ_FLAGS_kernel_btf := -max_len=256
FUZZ_FLAGS_kernel_text := -max_len=512
FUZZ_FLAGS_pmp := -max_len=2048
FUZZ_SEEDS_pmp := tests/data/pmp
FUZZ_SEEDS_probe := capture/bpf/probes/groups
FUZZ_SEEDS_rules := build/fuzz/seeds/rules
FUZZ_NEEDS_rules := $(FUZZ_SEEDS_rules)
$(foreach name,doris ruby ros2,$(eval FUZZ_SEEDS_$(name) := tests/data/logs/$(name)))
$(foreach name,doris ruby ros2,$(eval FUZZ_FLAGS_$(name) := -max_len=8192))

$(FUZZ_SEEDS_rules): $(wildcard summarize/rules/*.rules)
	@install -D -m 644 -t $@ $^

FUZZ_FLAGS_import := -max_len=4096
FUZZ_SEEDS_import := tests/data build/fuzz/seeds/import
FUZZ_NEEDS_import := build/fuzz/seeds/import

# The damage and the compression that tests/data has no file of.
build/fuzz/seeds/import: tests/data/dumps/quickstack.txt tests/data/dumps/summary.txt
	@mkdir -p $@
	@gzip -c $^ >$@/gzip
	@zstd -qc $^ >$@/zstd
	@iconv -t UTF-16 $< >$@/utf16
	@tr '\n' '\r' <$< >$@/cr
	@sed 's/^/job 7: /' $< >$@/prefix
	@sed 's/^/> db-1 | Mar  1 08:00:00 box sh[9]: \x1b[1m\xc2\xa0/' $< >$@/stamps
	@sed 's/.*/{"log":"&\\u003c\\n"}/' $< >$@/docker
	@{ printf '08:00:00 '; sed -z 's/\n/#012#0 /g' $<; } >$@/syslog
	@{ printf 'See {code:c}'; sed 's/</\&lt;/g; s/$$/ <-- x<br>/' $<; } >$@/markup
	@for name in lldb eu-stack mysql-log; do \
		fold -sw 72 tests/data/dumps/$$name.txt | sed 's/^/> /' >$@/mail-$$name; \
	done
	@fold -w 60 tests/data/dumps/pt-pmp-dumpers.txt >$@/wrapped
	@touch $@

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

# Seeds for the fuzzers: a small program, whole and with MiniDebugInfo, and its DWARF sections.
SYMBOL_SEEDS := build/fuzz/seeds/symbols
FUZZ_NEEDS_elf := $(SYMBOL_SEEDS)
FUZZ_SEEDS_elf := $(SYMBOL_SEEDS)/elf
FUZZ_NEEDS_dwarf := $(SYMBOL_SEEDS)
FUZZ_SEEDS_dwarf := $(SYMBOL_SEEDS)/dwarf
FUZZ_FLAGS_name_cache := -max_len=1024

$(SYMBOL_SEEDS):
	@rm -rf $@.new && mkdir -p $@.new/elf $@.new/dwarf
	@set -e; cd $@.new; for version in 4 5; do \
		echo 'int n; int main(void) { return n; }' | \
			gcc -O2 -gdwarf-$$version -xc - -o elf/$$version; \
		for name in line aranges; do \
			objcopy --dump-section .debug_$$name=dwarf/$$name$$version elf/$$version; \
		done; \
	done; xz <elf/5 >mini.xz; \
	objcopy -S --add-section .gnu_debugdata=mini.xz --add-gnu-debuglink=elf/5 elf/5 elf/mini
	@mv $@.new $@

FUZZ_FLAGS_data_flow := -max_len=256
FUZZ_FLAGS_mysql := -max_len=321 -len_control=0
FUZZ_NEEDS_mysql := build/fuzz/mysql-cores

build/fuzz/mysql-cores: $$(MARIADB_DATA)
	@rm -rf $@ && tests/fuzz/make-mysql-cores $@

FUZZ_FLAGS_hotspot := -max_len=2048
FUZZ_SEEDS_hotspot := build/fuzz/seeds/hotspot
FUZZ_NEEDS_hotspot := $(FUZZ_SEEDS_hotspot)

$(FUZZ_SEEDS_hotspot):
	@mkdir -p $@ && tests/fuzz/make-hotspot-seed >$@/memory
