# The tests of the build for aarch64, in an emulated machine.

.PHONY: test-aarch64

test-systems: test-aarch64

# The machine runs the static program, so its root needs none of the build's libraries.
AARCH64_MACHINE_PACKAGES := bash bats coreutils curl diffutils findutils grep mawk mount procps \
	sed util-linux mariadb-client-core mariadb-server-core

$(AARCH64)/machine: tests/systems/aarch64.mk
	tests/scripts/unpack-packages arm64 $@ $(AARCH64_MACHINE_PACKAGES)

$(AARCH64)/kernel:
	tests/scripts/unpack-packages arm64 $@ linux-image-cloud-arm64

AARCH64_LIVE_TARGETS := $(addprefix $(AARCH64)/targets/,duty lock_scenes lock_timing many_sleeps)

$(AARCH64_LIVE_TARGETS): $(AARCH64)/targets/%: tests/targets/%.c $(TARGET_HEADERS)
	@mkdir -p $(@D)
	@echo CC $@
	@$(AARCH64_CC) $(OTHER_CFLAGS) -mbranch-protection=standard -o $@ $< $(TARGET_FLAGS_$*)

test-aarch64: $(AARCH64_LIVE_TARGETS)
test-aarch64: aarch64-static $(AARCH64)/machine $(AARCH64)/kernel $$(AARCH64_TARGETS) $$(MARIADB_DATA)
test-aarch64: ## run live tests on an emulated aarch64 machine (Debian; slow)
	@packaging/install-packages packaging/packages/aarch64/*
	+@$(CROSS_MAKE) LDFLAGS='--sysroot=$(AARCH64_ROOT) -static' LIBS='$$(STATIC_LIBS)' \
		$(AARCH64)/tests/tools/step_check
	@tests/systems/run-aarch64-machine $(AARCH64) tests/systems/aarch64.bats
