/* The words that may follow `stackpmp`. Each has a file of its own, and a row in main.c. */
#pragma once

struct command {
	const char *name;
	const char *synopsis; /* what follows the name */
	const char *purpose;
	/* argv[0] is the name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

extern const struct command record_command, locks_command, trace_command, serve_command,
	top_command, diff_command;
