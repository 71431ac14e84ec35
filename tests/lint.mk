# `make lint` leaves a stamp for each file that passed, so it checks only what changed since.
#
#   make lint FILES='base/buf.c tests/e2e'   only these files and folders

LINT := build/lint
FILES ?= $(wildcard $(SOURCE_FOLDERS) tests packaging man .ci)
LINT_FILES := $(sort $(shell find $(FILES) -type f ! -path 'tests/data/*' \
	! -path 'tests/node_modules/*'))

LINT_C := $(filter-out %.bpf.c,$(filter %.c,$(LINT_FILES)))
LINT_FORMAT := $(filter %.c %.cc %.h,$(LINT_FILES))
# A circle of includes shows only in the whole tree.
LINT_INCLUDES := $(sort $(shell find $(SOURCE_FOLDERS) -name '*.[ch]'))
LINT_MAN := $(filter man/%,$(LINT_FILES))
LINT_JS := $(filter %.js,$(LINT_FILES))
PAGE_SCRIPTS := $(wildcard summarize/report/page/*.js)
LINT_SHELL = $(sort $(filter %.bash %.bats %.sh,$(LINT_FILES)) \
	$(shell grep -lsE '^.!/.*\b(ba)?sh$$' /dev/null $(filter-out %.c %.h,$(LINT_FILES))))

.PHONY: lint

lint: $(LINT_FORMAT:%=$(LINT)/%.format) $(LINT)/includes \
      $(LINT_MAN:%=$(LINT)/%.mandoc) $$(addprefix $(LINT)/,$$(addsuffix .shellcheck,$$(LINT_SHELL))) \
      $(LINT_C:%=$(LINT)/%.gcc) $(LINT_C:%=$(LINT)/%.tidy)
lint: $(LINT_JS:%=$(LINT)/%.eslint) $(if $(filter $(PAGE_SCRIPTS),$(LINT_JS)),$(LINT)/page.tsc)
lint: ## check format, warnings and includes (only some: FILES='PATH...')

STAMP = mkdir -p $(@D) && touch $@

$(LINT)/%.format: % .clang-format
	@clang-format --dry-run --Werror $<
	@$(STAMP)

$(LINT)/includes: $(LINT_INCLUDES) tests/scripts/check-includes
	@tests/scripts/check-includes $(LINT_INCLUDES)
	@$(STAMP)

$(LINT)/%.mandoc: %
	@mandoc -Tlint $<
	@$(STAMP)

$(LINT)/%.shellcheck: % $(filter %.bash,$(wildcard tests/e2e/helpers/* tests/bench/helpers/*))
	@shellcheck --external-sources $<
	@$(STAMP)

# Only Debian's own Node.js looks for Debian's modules unasked.
$(LINT)/%.eslint: % .eslintrc.json
	@NODE_PATH=/usr/share/nodejs eslint --max-warnings 0 --format unix $<
	@$(STAMP)

# The page's scripts share one scope, so it is tsc that finds undefined names in them, not eslint.
$(LINT)/page.tsc: $(PAGE_SCRIPTS)
	@echo LINT $(<D)
	@tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2020 --moduleResolution node \
		--lib es2021,dom,dom.iterable --typeRoots $(<D) $^
	@$(STAMP)

# Some of gcc's warnings come from its optimizer, so -fsyntax-only would miss them.
$(LINT)/%.gcc: %
	@mkdir -p $(@D)
	@gcc $(ALL_CFLAGS) -g0 -Werror -MMD -MP -MF $(LINT)/$<.d -MT '$@ $(LINT)/$<.tidy' \
		-S -o /dev/null $<
	@$(STAMP)

# Nearly all of lint's time is the analyzer's search for paths. Its own limit is 225000.
ANALYZER_STEPS ?= 30000

$(LINT)/%.tidy: % .clang-tidy
	@echo LINT $<
	@clang $(ALL_CFLAGS) -Werror -fsyntax-only $<
	@clang-tidy --quiet $< -- $(ALL_CFLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS)
	@$(STAMP)

-include $(LINT_C:%=$(LINT)/%.d)

LINT_BPF := $(filter %.bpf.c,$(LINT_FILES))

lint: $(LINT_BPF:%=$(LINT)/%.bpf-tidy)

$(LINT)/%.bpf-tidy: % .clang-tidy
	@echo LINT $<
	@mkdir -p $(@D)
	@clang $(BPF_CFLAGS) -Werror -MMD -MP -MF $(LINT)/$<.d -MT $@ -S -o /dev/null $<
	@clang-tidy --quiet $< -- $(BPF_CFLAGS) -fno-caret-diagnostics
	@$(STAMP)

-include $(LINT_BPF:%=$(LINT)/%.d)
