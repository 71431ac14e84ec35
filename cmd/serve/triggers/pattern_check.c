#include "cmd/serve/triggers/pattern_check.h"

#include "capture/process/process.h"
#include "cmd/messages.h"
#include "samples/names.h"

#define CURE "install its debug symbols, or use active:N or stalled:TIME, which need no name"

struct check {
	const struct serve_settings *settings;
	pid_t pid;
};

/* What one trigger's pattern has matched so far. */
struct search {
	const struct trigger *trigger;
	/* lock_wait is part of thd_storage_lock_wait, which is not what its user means. */
	struct patterns as_words;
	bool has_whole_match;
	char *partial_match;
};

struct searches {
	VEC(struct search) list;
	size_t open_count; /* those without a whole match */
};

static void try_name(struct searches *searches, struct slice name)
{
	VEC_FOR_EACH (search, &searches->list) {
		if (search->has_whole_match ||
		    !patterns_match(&search->trigger->stacks.match, name))
			continue;
		search->has_whole_match = !patterns_given(&search->as_words) ||
					  patterns_match(&search->as_words, name);
		searches->open_count -= search->has_whole_match;
		if (!search->partial_match)
			search->partial_match = must_strndup(name.ptr, name.len);
	}
}

static void try_binary(struct searches *searches, struct profile *profile,
		       struct symbolizer *symbolizer, struct binary *binary)
{
	AUTO_FREE char *nameless = must_format("[%s]", slice_basename(slice_of(binary->path)).ptr);
	struct symbol symbol;

	try_name(searches, slice_of(nameless));
	for (size_t position = 0;
	     searches->open_count &&
	     symbolizer_next_function(symbolizer, binary, &position, &symbol);) {
		struct frame frame = { 0 };

		frame_set_function(profile, &frame, slice_of(symbol.name));
		try_name(searches, profile_string(profile, frame.name));
	}
}

static void warn(const struct search *search, const char *program, bool is_stripped)
{
	const char *text = search->trigger->text;

	if (search->has_whole_match)
		return;
	if (is_stripped && search->partial_match)
		say("--trigger %s matches no function of %s, only parts of names such as %s. The program is stripped: " CURE,
		    text, program, search->partial_match);
	else if (is_stripped)
		say("--trigger %s matches no function of %s. The program is stripped: " CURE, text,
		    program);
	else if (!search->partial_match)
		say("--trigger %s matches no function of %s in its symbol tables, which lack source files and functions that are always inlined",
		    text, program);
}

static struct searches begin_searches(const struct triggers *triggers)
{
	struct searches searches = { 0 };
	struct error not_wrappable;

	VEC_FOR_EACH (trigger, &triggers->list) {
		if (trigger->kind != TRIGGER_FRAME)
			continue;

		AUTO_FREE char *words =
			must_format("(?<!\\w)(?:%s)(?!\\w)", strchr(trigger->text, ':') + 1);
		struct search search = { .trigger = trigger };

		patterns_add(&search.as_words, slice_of(words), &not_wrappable);
		VEC_PUSH(&searches.list, search);
	}
	searches.open_count = searches.list.len;
	return searches;
}

/* The exit of the forked process releases what is made here. */
static int run(void *context)
{
	const struct check *check = context;
	struct searches searches = begin_searches(&check->settings->triggers);
	bool is_stripped = false;
	struct process process;
	struct profile profile;
	struct error err;

	profile_init(&profile);

	struct unwinder *unwinder = unwinder_create(&profile, &check->settings->recorder.unwinder);
	struct symbolizer *symbolizer = unwinder_symbolizer(unwinder);

	/* The recorder says why a target cannot be read. */
	if (process_open(&process, check->pid, &profile, unwinder, &err) < 0 ||
	    process_refresh(&process, &err) < 0)
		return EXIT_DONE;
	VEC_FOR_EACH (region, &process.space.regions) {
		if (!searches.open_count || !space_code_at(&process.space, region->start) ||
		    !region->binary)
			continue;
		if (region->is_executable_file)
			is_stripped = symbolizer_is_stripped(symbolizer, region->binary);
		try_binary(&searches, &profile, symbolizer, region->binary);
	}
	/* So does the service, of a pattern that is too costly. */
	VEC_FOR_EACH (search, &searches.list)
		if (!patterns_have_failed())
			warn(search, profile_text(&profile, process.name), is_stripped);
	return EXIT_DONE;
}

void pattern_check_start(struct forked_work *work, const struct serve_settings *settings, pid_t pid)
{
	struct check check = { .settings = settings, .pid = pid };
	struct forked_work_plan plan = { .run = run, .context = &check };
	bool has_pattern = false;
	struct error err;

	VEC_FOR_EACH (trigger, &settings->triggers.list)
		has_pattern |= trigger->kind == TRIGGER_FRAME;
	if (has_pattern && forked_work_start(work, &plan, &err) < 0)
		say("%s; the patterns of --trigger are not checked", err.message);
}
