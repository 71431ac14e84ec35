# The cross build for aarch64, and the files of a release. Both need Debian on x86-64. Debian's
# arm64 packages are unpacked under build/, not installed.
#
#   make release AARCH64_ISAL=FOLDER   as ISAL in static.mk; no package has that archive for aarch64

AARCH64 := build/aarch64
AARCH64_ROOT := $(abspath $(AARCH64)/root)
AARCH64_LISTS := $(addprefix packaging/packages/base/,build bpf http)
RELEASE_FOLDER := $(BUILD)/release

.PHONY: aarch64 aarch64-static release release-files release-x86_64 release-aarch64

$(AARCH64)/root: $(AARCH64_LISTS)
	tests/scripts/unpack-packages arm64 $@ $(filter lib% zlib%,$(shell sed 's/#.*//' $^))

CROSS_MAKE = PKG_CONFIG_SYSROOT_DIR='$(AARCH64_ROOT)' \
	PKG_CONFIG_LIBDIR='$(AARCH64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig' \
	$(MAKE) --no-print-directory BUILD=$(AARCH64) BPF_OBJECTS=$(AARCH64)/bpf MACHINE=aarch64 \
	SYSROOT='$(AARCH64_ROOT)' CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar \
	CPPFLAGS='--sysroot=$(AARCH64_ROOT)' LDFLAGS='--sysroot=$(AARCH64_ROOT)'

aarch64: $(AARCH64)/root ## cross-build build/aarch64/stackpmp (Debian)
	+@$(CROSS_MAKE) all

aarch64-static: aarch64
	+@$(CROSS_MAKE) ISAL='$(AARCH64_ISAL)' static

# $(call package_program,MACHINE,DEBIAN_ARCHITECTURE,STATIC_PROGRAM)
package_program = install -D -m 755 $3 $(RELEASE_FOLDER)/stackpmp-$(VERSION)-$1 && \
	$(call make_deb,$(BUILD)/deb-$1,$3,$2,$(RELEASE_FOLDER)) && \
	rm -rf $(BUILD)/rpm-$1 && $(call stage,$(BUILD)/rpm-$1/files,$3,site-functions) && \
	packaging/make-rpm $(BUILD)/rpm-$1 $(VERSION) $1 $(RELEASE_FOLDER)

release-x86_64: static
	+@$(call package_program,x86_64,amd64,$(BUILD)/stackpmp-static)

release-aarch64: aarch64-static
	+@$(call package_program,aarch64,arm64,$(AARCH64)/stackpmp-static)

release-files: release-x86_64 release-aarch64 dist
	@cp $(DIST) $(RELEASE_FOLDER)
	@cd $(RELEASE_FOLDER) && sha256sum stackpmp[-_]$(VERSION)[-_.]* >SHA256SUMS
	@echo $(RELEASE_FOLDER)/SHA256SUMS

release: deps-isal ## build static programs, .deb and .rpm for x86-64 and aarch64 in build/release/
	@test $(MACHINE) = x86_64 || { echo "make release needs x86-64; here, use make static" >&2; exit 1; }
	@packaging/install-build-packages
	@packaging/install-packages packaging/packages/base/packaging packaging/packages/base/cross
	@$(MAKE) --no-print-directory release-files
