# The tests of `trace`.

BPF_TESTS += trace trace_programs probe
NEEDS_trace = $(TARGETS)/starting.so
NEEDS_trace_programs = $(MARIADB_DATA) $(OTHER)/traced-go

build/targets/starting.so: tests/targets/plugins/starting.c tests/targets/target.h
	@mkdir -p $(@D)
	@echo CC $@
	@gcc $(TARGET_FLAGS) -shared -fPIC -o $@ $<

$(OTHER)/traced-go: tests/targets/traced.go | $(OTHER)
	@echo GO $@
	@$(GO_BUILD) -o $@ $<

PROBE_PLACES := $(BUILD)/tests/tools/probe_places
NEEDS_probe_places = $(PROBE_PLACES)

$(PROBE_PLACES): %: %.o $(LIBRARY)
	@echo LD $@
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

-include $(PROBE_PLACES).d

FUZZ_SEEDS_probe := probes
TARGET_FLAGS_call_loop := -fstack-protector
