#include "cmd/serve/settings.h"

#include <ctype.h>

#include "base/clock.h"
#include "cmd/messages.h"
#include "cmd/record.h"
#include "cmd/snapshot.h"
#include "cmd/unwind_options.h"

#define DEFAULT_HZ 19
#define LONGEST_TIME_NS (86400 * NS_PER_S)

static int set_time(void *field, const char *value, struct error *err)
{
	int rc = set_duration(field, value, err);

	if (rc == 0 && *(int64_t *)field > LONGEST_TIME_NS)
		return error_set(err, EINVAL, "'%s' is more than 24h", value);
	return rc;
}

static int set_second_or_more(void *field, const char *value, struct error *err)
{
	int rc = set_time(field, value, err);

	if (rc == 0 && *(int64_t *)field < NS_PER_S)
		return error_set(err, EINVAL, "'%s' is less than a second", value);
	return rc;
}

static int parse_trigger(struct trigger *trigger, struct error *err)
{
	struct slice rest = slice_of(trigger->text);
	uint64_t threads;

	if (slice_take(&rest, "stalled:")) {
		trigger->kind = TRIGGER_STALLED;
		trigger->threads = 1;
		return set_second_or_more(&trigger->waited_ns, rest.ptr, err);
	}
	trigger->kind = slice_take(&rest, "active:") ? TRIGGER_ACTIVE : TRIGGER_FRAME;
	if (!slice_take_decimal(&rest, &threads) || !threads || threads > INT32_MAX ||
	    (trigger->kind == TRIGGER_ACTIVE ? rest.len > 0 : !slice_take(&rest, ":") || !rest.len))
		return error_set(
			err, EINVAL,
			"'%s' is not active:N, stalled:TIME, or a number of threads, a colon and a pattern, such as 20:MDL_wait",
			trigger->text);
	trigger->threads = threads;
	return trigger->kind == TRIGGER_FRAME ? patterns_add(&trigger->stacks.match, rest, err) : 0;
}

static int add_trigger(void *field, const char *value, struct error *err)
{
	struct triggers *triggers = field;
	struct trigger trigger = { .text = value };

	VEC_FOR_EACH (earlier, &triggers->list)
		if (strcmp(earlier->text, value) == 0)
			return error_set(err, EINVAL, "'%s' is given twice", value);
	if (triggers->list.len == MAX_TRIGGERS)
		return error_set(err, EINVAL, "more than %d triggers", MAX_TRIGGERS);

	int rc = parse_trigger(&trigger, err);

	if (rc == 0)
		VEC_PUSH(&triggers->list, trigger);
	return rc;
}

static int set_size(void *field, const char *value, struct error *err)
{
	static const char units[] = "KMGT";
	struct slice rest = slice_of(value);
	uint64_t size;
	bool is_number = slice_take_decimal(&rest, &size);
	const char *unit = rest.len == 1 ? strchr(units, toupper((unsigned char)*rest.ptr)) : NULL;
	unsigned shift = unit ? 10 * (unit - units + 1) : 0;

	if (!is_number || !size || (rest.len && !unit) || size > UINT64_MAX >> shift)
		return error_set(err, EINVAL, "'%s' is not a size such as 500K, 100M or 2G", value);
	*(uint64_t *)field = size << shift;
	return 0;
}

static int set_address(void *field, const char *value, struct error *err)
{
	return listen_address_parse(value, field, err);
}

#define FIELD(name) offsetof(struct serve_settings, name)

static const struct option_spec recording_specs[] = {
	{ "hz", 0, "N", set_record_hz, FIELD(recorder.hz), "samples of each thread a second (19)" },
	{ "keep", 0, "TIME", set_second_or_more, FIELD(keep_ns),
	  "how far back the window reaches (5m)" },
	{ "kernel", 0, NULL, set_flag, FIELD(recorder.kernel_frames),
	  "put the kernel's frames on top of the stacks" },
	{ "queries", 0, "[=raw]", set_queries, FIELD(recorder.queries),
	  "each sample's connection and SQL; raw keeps the literals" },
	{ 0 },
};

static const struct option_spec saving_specs[] = {
	{ "trigger", 0, "WHEN", add_trigger, FIELD(triggers),
	  "save when a lock wait has lasted TIME (stalled:TIME), N threads are not idle (active:N), or N have such a frame (N:REGEX); may be repeated" },
	{ "after", 0, "TIME", set_time, FIELD(after_ns), "record this much more first (5s)" },
	{ "cooldown", 0, "TIME", set_time, FIELD(cooldown_ns),
	  "least time between two saves for one cause (1m)" },
	{ "dir", 0, "DIR", set_text, FIELD(dir), "where to save (/var/lib/stackpmp)" },
	{ "max-disk", 0, "SIZE", set_size, FIELD(max_disk),
	  "remove the oldest saved files beyond this (500M)" },
	{ "on-save", 0, "PROGRAM", set_text, FIELD(on_save),
	  "run it after each save, with the path of the .pmp file" },
	{ 0 },
};

static const struct option_spec http_specs[] = {
	{ "listen", 0, "WHERE", set_address, FIELD(listen), "unix:PATH, or ADDRESS:PORT" },
	{ "token-file", 0, "FILE", set_text, FIELD(token_file),
	  "the token that requests must show; TCP needs one" },
	{ "query", 0, "PROBE", add_text, FIELD(queries),
	  "for type=perquery: a span as stackpmp trace takes it, such as dispatch_command" },
	{ "slower-than", 0, "TIME", set_time, FIELD(slower_than_ns),
	  "save only its spans that take at least TIME (1s)" },
	{ 0 },
};

const struct option_group serve_recording_group = { .title = "Recording",
						    .specs = recording_specs };
static const struct option_group saving_group = { .title = "Saving", .specs = saving_specs };
static const struct option_group http_group = { .title = "HTTP", .specs = http_specs };

static const char usage[] =
	"Usage: stackpmp serve [-p PID | -b NAME] [OPTIONS]\n"
	"\n"
	"Keeps the last minutes of samples in memory, and saves them when a trigger\n"
	"fires, threads deadlock, the target exits or SIGUSR1 arrives. No thread is\n"
	"ever stopped.\n";

struct serve_settings default_serve_settings(void)
{
	return (struct serve_settings){
		.recorder = { .hz = DEFAULT_HZ,
			      .no_stop = true,
			      .unwinder = default_unwinder_options(),
			      .notices = &stderr_notices },
		.keep_ns = 300 * NS_PER_S,
		.after_ns = 5 * NS_PER_S,
		.cooldown_ns = 60 * NS_PER_S,
		.dir = "/var/lib/stackpmp",
		.max_disk = 500 * MIB,
		.slower_than_ns = NS_PER_S,
	};
}

void serve_settings_deinit(struct serve_settings *settings)
{
	VEC_FOR_EACH (trigger, &settings->triggers.list)
		patterns_deinit(&trigger->stacks.match);
	VEC_FREE(&settings->triggers.list);
	VEC_FREE(&settings->queries.list);
	rule_settings_deinit(&settings->rules);
}

static int check(const struct serve_settings *settings, struct error *err)
{
	if (settings->token_file && !settings->listen.len)
		return error_set(err, EINVAL, "--token-file needs --listen");
	if (settings->queries.list.len && !settings->listen.len)
		return error_set(err, EINVAL,
				 "--query needs --listen, for POST /recording?type=perquery");
	if (!settings->token_file && listen_address_is_tcp(&settings->listen))
		return error_set(
			err, EINVAL,
			"--listen on TCP needs --token-file, since every user can connect");
	return 0;
}

int serve_settings_parse(struct serve_settings *settings, int argc, char **argv, struct error *err)
{
	CLEANUP(arguments_deinit) struct arguments arguments = { 0 };
	/* The others of that group are filters, which a request gives. */
	const struct option_spec rules_specs[] = { *option_in_group(&rule_option_group, "rules"),
						   { 0 } };
	const struct option_set sets[] = {
		{ &target_option_group, &settings->target },
		{ &serve_recording_group, settings },
		{ &saving_group, settings },
		{ &(struct option_group){ .title = NULL, .specs = rules_specs }, &settings->rules },
		{ &http_group, settings },
		{ &unwind_option_group, &settings->recorder.unwinder },
		{ 0 },
	};
	int rc = options_parse(argc, argv, usage, sets, &arguments, err);

	if (rc == 0 && arguments.words.len)
		return error_set(err, EINVAL, "unexpected '%s'; give -p PID or -b NAME",
				 arguments.words.items[0]);
	return rc == 0 ? check(settings, err) : rc;
}
