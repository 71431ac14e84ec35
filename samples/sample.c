#include "samples/sample.h"

static const char *const state_names[] = {
	[STATE_UNKNOWN] = "unknown", [STATE_RUNNING] = "running", [STATE_SLEEPING] = "sleeping",
	[STATE_DISK] = "disk",	     [STATE_STOPPED] = "stopped", [STATE_RUNNABLE] = "runnable",
};

static const char *const method_names[] = {
	[CAPTURE_IMPORTED] = "imported", [CAPTURE_NO_STOP] = "no-stop", [CAPTURE_PTRACE] = "ptrace",
	[CAPTURE_GDB] = "gdb",		 [CAPTURE_CORE] = "core",	[CAPTURE_PERF] = "perf",
	[CAPTURE_BPF] = "bpf",
};

const char *weight_unit_name(enum weight_unit unit)
{
	return unit == UNIT_MICROSECONDS ? "microseconds" : "samples";
}

const char *thread_state_name(enum thread_state state)
{
	return state_names[(size_t)state < ARRAY_LEN(state_names) ? state : STATE_UNKNOWN];
}

bool thread_state_from_name(struct slice name, enum thread_state *state)
{
	int index = slice_index_in(name, state_names, ARRAY_LEN(state_names));

	if (index >= 0)
		*state = index;
	return index >= 0;
}

const char *capture_method_name(enum capture_method method)
{
	return method_names[(size_t)method < ARRAY_LEN(method_names) ? method : CAPTURE_IMPORTED];
}

bool capture_method_from_name(struct slice name, enum capture_method *method)
{
	int index = slice_index_in(name, method_names, ARRAY_LEN(method_names));

	if (index >= 0)
		*method = index;
	return index >= 0;
}
