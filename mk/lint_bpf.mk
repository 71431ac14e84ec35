# `make lint` for the BPF programs. This file sorts after lint.mk, whose variables it uses.

LINT_BPF := $(filter %.bpf.c,$(LINT_FILES))

lint: $(LINT_BPF:%=$(LINT)/%.bpf-tidy)

$(LINT)/%.bpf-tidy: % .clang-tidy
	@echo LINT $<
	@mkdir -p $(@D)
	@clang $(BPF_CFLAGS) -Werror -MMD -MP -MF $(LINT)/$<.d -MT $@ -S -o /dev/null $<
	@clang-tidy --quiet $< -- $(BPF_CFLAGS) -fno-caret-diagnostics
	@$(STAMP)

-include $(LINT_BPF:%=$(LINT)/%.d)
