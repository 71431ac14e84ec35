/* What to trace, as the user writes it. stackpmp-trace(1) gives the syntax. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "base/vec.h"
#include "capture/bpf/probes/limits.h"

enum probe_kind { PROBE_FUNCTION, PROBE_USDT_INSTANT, PROBE_USDT_SPAN };

enum value_type { VALUE_INT, VALUE_INT32, VALUE_HEX, VALUE_STR };

struct value_name {
	int64_t value;
	char *name;
};

struct probe_field {
	char *name;
	unsigned arg;
	char *variable; /* NULL, or an exported word that is read in place of the argument */
	char *accessor; /* NULL, or an exported function whose code gives the first offset */
	/* Each step reads the word at the value so far plus its offset. */
	int32_t steps[MAX_FIELD_STEPS];
	unsigned step_count;
	enum value_type type;
	VEC(struct value_name) names;
	/* Unless has_condition is false, it exists only while that earlier field has that value. */
	bool has_condition;
	unsigned condition_field;
	int64_t condition_value;
};

struct probe {
	enum probe_kind kind;
	char *pattern;		  /* of the function, or of the (first) USDT probe */
	char *end_pattern;	  /* of a USDT span */
	char *provider, *library; /* NULL for any */
	struct probe_field fields[MAX_FIELDS];
	unsigned field_count;
	bool is_optional; /* a group's probe, which need not match */
};

/* A zeroed one is empty. */
struct probes {
	VEC(struct probe) list;
};

void probes_deinit(struct probes *probes);
/* `text` is like "dispatch_command query=arg2:str". */
int probes_add(struct probes *probes, struct slice text, struct error *err);
/*
 * Adds the probes of a group, such as "mariadb". It is looked for in the files at `paths`, and
 * then among the shipped ones. With a NULL `name`, adds what those files hold outside any group.
 */
int probes_add_group(struct probes *probes, const char *name, const char *const *paths,
		     size_t path_count, struct error *err);
