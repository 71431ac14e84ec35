#include "cmd/unwind_options.h"

#include <sys/stat.h>

#include "cmd/messages.h"

static int set_unwinder(void *field, const char *value, struct error *err)
{
	bool *use_libunwind = field;

	*use_libunwind = strcmp(value, "libunwind") == 0;
	if (!*use_libunwind && strcmp(value, "native") != 0)
		return error_set(err, EINVAL, "unknown unwinder '%s'; choose native or libunwind",
				 value);
	return 0;
}

static int add_debug_dir(void *field, const char *value, struct error *err)
{
	struct debug_dirs *dirs = field;
	struct stat status;

	if (stat(value, &status) < 0)
		return error_system(err, errno, "cannot use '%s'", value);
	if (!S_ISDIR(status.st_mode))
		return error_set(err, ENOTDIR, "%s is not a directory; give the one that holds it",
				 value);
	if (dirs->count == MAX_DEBUG_DIRS)
		return error_set(err, EINVAL, "more than %d directories", MAX_DEBUG_DIRS);
	dirs->paths[dirs->count++] = value;
	return 0;
}

/* The library takes its servers from the environment alone. */
static int set_debuginfod(void *field, const char *value, struct error *err)
{
	const char *urls = value ? value : getenv("DEBUGINFOD_URLS");

	if (!urls || !slice_trim(slice_of(urls)).len)
		return error_set(err, EINVAL,
				 "no server; give --debuginfod=URL, or set DEBUGINFOD_URLS");
	if (value && setenv("DEBUGINFOD_URLS", value, 1) < 0)
		out_of_memory();
	*(bool *)field = true;
	return 0;
}

static int clear_flag(void *field, const char *value, struct error *err)
{
	*(bool *)field = false;
	return 0;
}

static void say_hint(const char *message)
{
	say_status("stackpmp: hint: %s", message);
}

#define FIELD(name) offsetof(struct unwinder_options, name)

static const struct option_spec specs[] = {
	{ "unwinder", 0, "NAME", set_unwinder, FIELD(use_libunwind),
	  "native (default), or libunwind for a second opinion" },
	{ "debug-dir", 0, "DIR", add_debug_dir, FIELD(symbols.debug_dirs),
	  "look for debug files here first; may be repeated" },
	{ "debuginfod", 0, "[=URL]", set_debuginfod, FIELD(symbols.use_debuginfod),
	  "download missing debug files, from URL or $DEBUGINFOD_URLS" },
	{ "debuginfod-timeout", 0, "SECONDS", set_positive_duration,
	  FIELD(symbols.download_time_ns), "time for all downloads together (120)" },
	{ "no-runtimes", 0, NULL, set_flag, FIELD(no_runtimes),
	  "show only native frames, and none of Python's" },
	{ "no-cache", 0, NULL, clear_flag, FIELD(symbols.use_cache),
	  "neither read nor write the cache of names" },
	{ 0 },
};

const struct option_group unwind_option_group = { .title = "Stacks and symbols", .specs = specs };

struct unwinder_options default_unwinder_options(void)
{
	return (struct unwinder_options){
		.symbols = { .notices = &stderr_notices, .use_cache = true, .hint = say_hint }
	};
}
