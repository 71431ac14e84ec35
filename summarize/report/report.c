#include "summarize/report/report.h"

/* clang-format off */
#define EACH_FORMAT(DO) \
	DO(summary) \
	DO(brief) \
	DO(threads) \
	DO(tree) \
	DO(top) \
	DO(statements) \
	DO(folded) \
	DO(json) \
	DO(flame) \
	DO(svg) \
	DO(pprof) \
	DO(perfetto) \
	DO(why) \
	DO(locks) \
	DO(spans)
/* clang-format on */

#define DECLARE(name) extern const struct report_format name##_format;
#define ADDRESS(name) &name##_format,

EACH_FORMAT(DECLARE)

const struct report_format *const report_formats[] = { EACH_FORMAT(ADDRESS) NULL };

const struct report_format *report_format_named(const char *name)
{
	const struct report_format *const *format = report_formats;

	while (*format && strcmp((*format)->name, name) != 0)
		format++;
	return *format;
}

const struct report_format *report_format_of_file(const char *path)
{
	const struct report_format *best = NULL;
	struct slice name = slice_of(path);

	if (compression_of_name(path) != COMPRESSION_NONE)
		name = slice_between(path, strrchr(path, '.'));
	/* The longest ending wins: .perfetto.json is not .json. */
	for (const struct report_format *const *format = report_formats; *format; format++) {
		const char *ending = (*format)->file_ending;

		if (ending && slice_ends_with(name, ending) &&
		    (!best || strlen(ending) > strlen(best->file_ending)))
			best = *format;
	}
	return best;
}
