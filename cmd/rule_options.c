#include "cmd/rule_options.h"

#define FIELD(name) offsetof(struct rule_settings, name)

static const struct option_spec specs[] = {
	{ "no-idle", 0, NULL, set_flag, FIELD(no_idle), "leave out the threads that are idle" },
	{ "stuck", 0, NULL, set_flag, FIELD(stuck),
	  "only threads whose stack is the same in every snapshot" },
	{ "rules", 0, "FILE", add_text, FIELD(paths),
	  "more rules for what is idle and for -f brief" },
	/* The snapshot's own option of this name is found first. */
	REFUSED_OPTION("queries", 0,
		       "this command reads no SQL; snapshots do: stackpmp -p PID --queries -i 20"),
	{ 0 },
};

const struct option_group rule_option_group = { .title = "Stalls", .specs = specs };

void rule_settings_deinit(struct rule_settings *settings)
{
	VEC_FREE(&settings->paths.list);
}

int rule_settings_load(const struct rule_settings *settings, struct rules *rules, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < settings->paths.list.len; i++)
		rc = rules_add_file(rules, settings->paths.list.items[i], err);
	return rc;
}
