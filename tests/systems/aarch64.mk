# The build for aarch64 on another processor, and its tests in an emulated machine. Debian's arm64
# packages are unpacked under build/, not installed.

AARCH64 := build/aarch64
AARCH64_ROOT := $(abspath $(AARCH64)/root)
AARCH64_PACKAGES = $(filter lib% zlib%,$(shell sed 's/#.*//' packaging/packages/base/build)) \
	bash bats coreutils findutils grep mawk mount procps sed util-linux \
	mariadb-client-core mariadb-server-core

.PHONY: aarch64 test-aarch64

$(AARCH64)/root:
	tests/scripts/unpack-packages arm64 $@ $(AARCH64_PACKAGES)

$(AARCH64)/kernel:
	tests/scripts/unpack-packages arm64 $@ linux-image-cloud-arm64

CROSS_MAKE = PKG_CONFIG_SYSROOT_DIR='$(AARCH64_ROOT)' \
	PKG_CONFIG_LIBDIR='$(AARCH64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig' \
	$(MAKE) --no-print-directory BUILD=$(AARCH64) BPF=0 HTTP=0 CC=aarch64-linux-gnu-gcc \
	AR=aarch64-linux-gnu-ar CPPFLAGS='--sysroot=$(AARCH64_ROOT)' \
	LDFLAGS='--sysroot=$(AARCH64_ROOT)'

aarch64: $(AARCH64)/root ## cross-build build/aarch64/stackpmp (Debian)
	@$(CROSS_MAKE) all

test-aarch64: aarch64 $(AARCH64)/kernel $$(AARCH64_TARGETS) $$(MARIADB_DATA)
test-aarch64: ## run live tests on an emulated aarch64 machine (Debian; slow)
	@packaging/install-packages packaging/packages/aarch64/*
	@$(CROSS_MAKE) $(AARCH64)/tests/tools/step_check
	@tests/systems/run-aarch64-machine $(AARCH64) tests/systems/aarch64.bats
