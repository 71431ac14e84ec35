# The shipped probe groups are part of the program.

$(BUILD)/capture/bpf/probes/probe_groups.o: $(wildcard probes/*.probes)
BENCH_NEEDS_trace = $(TARGETS)/call_loop $(MARIADB_DATA)

$(BUILD)/capture/bpf/probes/spans.o: build/bpf/lean_spans.bpf.o
