# `make lint` leaves a stamp for each file that passed, so it checks only what changed since.
#
#   make lint FILES='base/buf.c tests/e2e'   only these files and folders

LINT := build/lint
FILES ?= $(wildcard $(SOURCE_FOLDERS) tests bench scripts man .ci)
LINT_FILES := $(sort $(shell find $(FILES) -type f ! -path 'tests/data/*'))

LINT_C := $(filter-out %.bpf.c,$(filter %.c,$(LINT_FILES)))
LINT_FORMAT := $(filter %.c %.cc %.h,$(LINT_FILES))
LINT_INCLUDES := $(filter $(SOURCE_FOLDERS:=/%),$(LINT_FORMAT))
LINT_MAN := $(filter man/%,$(LINT_FILES))
LINT_SHELL = $(sort $(filter %.bash %.bats %.sh,$(LINT_FILES)) \
	$(shell grep -lsE '^.!/.*\b(ba)?sh$$' /dev/null $(filter scripts/% .ci/%,$(LINT_FILES))))

.PHONY: lint
.SECONDEXPANSION:

lint: $(LINT_FORMAT:%=$(LINT)/%.format) $(LINT_INCLUDES:%=$(LINT)/%.includes) \
      $(LINT_MAN:%=$(LINT)/%.mandoc) $$(addprefix $(LINT)/,$$(addsuffix .shellcheck,$$(LINT_SHELL))) \
      $(LINT_C:%=$(LINT)/%.gcc) $(LINT_C:%=$(LINT)/%.tidy)
lint: ## check format, warnings and includes (only some: FILES='PATH...')

STAMP = mkdir -p $(@D) && touch $@

$(LINT)/%.format: % .clang-format
	@clang-format --dry-run --Werror $<
	@$(STAMP)

$(LINT)/%.includes: % scripts/check-includes
	@scripts/check-includes $<
	@$(STAMP)

$(LINT)/%.mandoc: %
	@mandoc -Tlint $<
	@$(STAMP)

$(LINT)/%.shellcheck: % $(filter %.bash,$(wildcard tests/e2e/helpers/* bench/helpers/*))
	@shellcheck --external-sources $<
	@$(STAMP)

# Some of gcc's warnings come from its optimizer, so -fsyntax-only would miss them.
$(LINT)/%.gcc: %
	@mkdir -p $(@D)
	@gcc $(ALL_CFLAGS) -g0 -Werror -MMD -MP -MF $(LINT)/$<.d -MT '$@ $(LINT)/$<.tidy' \
		-S -o /dev/null $<
	@$(STAMP)

$(LINT)/%.tidy: % .clang-tidy
	@echo LINT $<
	@clang $(ALL_CFLAGS) -Werror -fsyntax-only $<
	@clang-tidy --quiet $< -- $(ALL_CFLAGS) -fno-caret-diagnostics
	@$(STAMP)

-include $(LINT_C:%=$(LINT)/%.d)
