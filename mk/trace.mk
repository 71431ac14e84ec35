# The shipped probe groups are part of the program.

$(BUILD)/trace/probe_groups.o: $(wildcard probes/*.probes)
