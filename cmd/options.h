/*
 * Command lines, from tables that also make --help. Long names are never abbreviated, so that a
 * new option cannot break a script.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

/* Stores `value` in `field`. It is NULL for a flag, and for an optional value that is left out. */
typedef int option_setter(void *field, const char *value, struct error *err);

struct option_spec {
	const char *name;
	char letter;		/* 0 for none */
	const char *value_name; /* NULL for a flag; "[=NAME]" for an optional value */
	option_setter *set;
	size_t offset; /* of its field in the group's settings */
	const char *help;
	/* Adds a list of choices to the help. May be NULL. */
	void (*add_choices)(struct buf *text);
};

/* An option of other commands that this one cannot have. It is left out of --help. */
#define REFUSED_OPTION(name, letter, reason)                                                       \
	{                                                                                          \
		name, letter, .help = (reason)                                                     \
	}

struct option_group {
	const char *title;
	const struct option_spec *specs; /* ended by one with no name */
};

/* A group, and the struct that it fills. Arrays of these end with a zeroed one. */
struct option_set {
	const struct option_group *group;
	void *settings;
};

/* NULL if the group has none of that name. */
const struct option_spec *option_in_group(const struct option_group *group, const char *name);

struct texts {
	VEC(const char *) list;
};

struct arguments {
	VEC(char *) words;   /* what is not an option */
	size_t after_dashes; /* how many of the last words followed "--" */
	char **command;	     /* those words in argv, where NULL follows them */
};

void arguments_deinit(struct arguments *arguments);

enum { OPTIONS_ANSWERED = 1 };

/*
 * Reads argv[1] onward. Returns OPTIONS_ANSWERED after printing --help, which begins with
 * `usage`, or --version. The message of a failure names the option.
 */
int options_parse(int argc, char **argv, const char *usage, const struct option_set *sets,
		  struct arguments *arguments, struct error *err);

option_setter set_flag; /* bool */
option_setter set_text; /* const char *, not empty */
option_setter add_text; /* struct texts: the same, for an option that may be repeated */
option_setter set_positive_duration; /* int64_t nanoseconds, more than 0 */
option_setter set_count;	     /* uint32_t, from 0 */
option_setter set_positive;	     /* uint32_t, from 1 to INT32_MAX */
option_setter set_duration;	     /* int64_t nanoseconds */
