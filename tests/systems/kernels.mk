# Debian's kernels for tests/e2e/linux_VERSION.bats, which `make test` runs.

KERNELS := $(patsubst tests/e2e/linux_%.bats,%,$(wildcard tests/e2e/linux_*.bats))

$(foreach version,$(KERNELS),$(eval NEEDS_linux_$(version) = $(BUILD)/tests/tools/fill_bpf_table))

.PHONY: deps-kernels

deps deps-bench: deps-kernels

deps-kernels:
	@packaging/install-packages packaging/packages/base/kernels
	@tests/scripts/install-kernels $(KERNELS)
