#include "cmd/output_options.h"

static void add_format_names(struct buf *text)
{
	for (const struct report_format *const *format = report_formats; *format; format++)
		buf_format(text, "%s%s", format == report_formats ? "" : ", ", (*format)->name);
}

int set_report_format(void *field, const char *value, struct error *err)
{
	const struct report_format **format = field;
	CLEANUP(buf_deinit) struct buf names = { 0 };

	*format = report_format_named(value);
	if (*format)
		return 0;
	add_format_names(&names);
	return error_set(err, EINVAL, "unknown format '%s'; choose among %s", value,
			 buf_text(&names));
}

static int set_style(void *field, const char *value, struct error *err)
{
	struct style_choice *choice = field;

	choice->given = true;
	if (!frame_style_from_name(value, &choice->style))
		return error_set(
			err, EINVAL,
			"unknown style '%s'; choose among line, function, full and classic", value);
	return 0;
}

static int set_report_path(void *field, const char *value, struct error *err)
{
	if (slice_ends_with(slice_of(value), ".pmp"))
		return error_set(err, EINVAL,
				 "a .pmp file holds samples, not a report; write it with -k %s",
				 value);
	return set_text(field, value, err);
}

#define FIELD(name) offsetof(struct output_settings, name)

static const struct option_spec specs[] = {
	{ "format", 'f', "FORMAT", set_report_format, FIELD(format),
	  "the report; the first is the default:", add_format_names },
	{ "frames", 0, "STYLE", set_style, FIELD(frames),
	  "how frames are shown: line, function, full, classic" },
	{ "show-tids", 0, NULL, set_flag, FIELD(show_tids), "list each stack's threads below it" },
	{ "output", 'o', "FILE", set_report_path, FIELD(path), "write the report to FILE" },
	{ "save-samples", 'k', "FILE", set_text, FIELD(save_path),
	  "append the unfiltered samples to FILE" },
	{ "quiet", 'q', NULL, set_flag, FIELD(quiet), "no cost line, no progress" },
	{ 0 },
};

const struct option_group output_option_group = { .title = "Output", .specs = specs };
