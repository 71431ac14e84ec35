# Compiles again what depends on a switch such as BPF=0, when that has changed.

SWITCHES = BPF=$(BPF) HTTP=$(HTTP) DEBUGINFOD=$(DEBUGINFOD)
SWITCHED := $(shell grep -lE 'WITH_(BPF|HTTP)|DEBUGINFOD' $(SOURCES))

.PHONY: always

$(SWITCHED:%.c=$(BUILD)/%.o) $(LIBRARY): $(BUILD)/switches

$(BUILD)/switches: always
	@mkdir -p $(@D)
	@echo '$(SWITCHES)' | cmp -s - $@ || echo '$(SWITCHES)' >$@
