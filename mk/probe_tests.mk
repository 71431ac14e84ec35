# The tests of `trace`.

BPF_TESTS += trace trace_programs probe
NEEDS_trace_programs = $(MARIADB_DATA)
