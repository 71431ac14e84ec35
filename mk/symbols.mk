# MiniDebugInfo is packed with xz. libdw loads this library anyway.
PACKAGES += liblzma

# A static program cannot load debuginfod's library: build it with DEBUGINFOD=0.
ifeq ($(DEBUGINFOD),0)
override CPPFLAGS += -DWITHOUT_DEBUGINFOD
endif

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
