# BPF programs, capture/bpf/**/NAME.bpf.c, become build/bpf/NAME.bpf.o. The file NAME.c beside each
# embeds it.
#
#   make BPF=0   builds without clang and libbpf, and so without all of capture/bpf/

BPF ?= 1
# All builds for one processor share them.
BPF_OBJECTS := build/bpf
ALL_CFLAGS += -DWITH_BPF=$(BPF) -DBPF_OBJECTS='"$(BPF_OBJECTS)"'
export BPF

BPF_SOURCES := $(shell find capture/bpf -name '*.bpf.c')
BPF_ARCH := $(if $(filter aarch64,$(MACHINE)),arm64,x86)
# Debian keeps the kernel's asm/ headers where only a native compiler looks.
BPF_CFLAGS := -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-unused-parameter \
	      -Wno-missing-field-initializers -I. $(SYSROOT:%=--sysroot=%) \
	      -D__TARGET_ARCH_$(BPF_ARCH) -idirafter $(SYSROOT)/usr/include/$(MACHINE)-linux-gnu

ifeq ($(BPF),0)
SOURCES := $(filter-out capture/bpf/%,$(SOURCES))
else
PACKAGES += libbpf
endif

define bpf_rules
$(BUILD)/$(1:.bpf.c=.o): $(BPF_OBJECTS)/$(notdir $(1:.c=.o))
$(BPF_OBJECTS)/$(notdir $(1:.c=.o)): $1 | $(BUILD)/libraries-checked
	@mkdir -p $$(@D)
	@echo BPF $$<
	@clang $(BPF_CFLAGS) -fdebug-compilation-dir=. -MMD -MP -c -o $$@ $$<
endef
$(foreach source,$(BPF_SOURCES),$(eval $(call bpf_rules,$(source))))

-include $(wildcard $(BPF_OBJECTS)/*.d)

$(BUILD)/capture/bpf/probes/spans.o: $(BPF_OBJECTS)/lean_spans.bpf.o
$(BUILD)/capture/bpf/probes/probe_groups.o: $(wildcard capture/bpf/probes/groups/*.probes)
