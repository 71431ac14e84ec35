# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, built under ASan and UBSan.
#
#   make fuzz FUZZERS='import' FUZZ_SECONDS=60
#
# The corpus grows in build/fuzz/corpus/NAME/, and an input that fails is left in
# build/fuzz/found/. Run build/fuzz/tests/fuzz/NAME_fuzz on such a file to see the failure again.
#
# Another mk file may set:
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
.SECONDEXPANSION:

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
