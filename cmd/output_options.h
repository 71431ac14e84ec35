/* The options that say what is written, and where. */
#pragma once

#include "cmd/options.h"
#include "summarize/report/report.h"

struct style_choice {
	bool given;
	enum frame_style style;
};

struct output_settings {
	const struct report_format *format; /* NULL: by the name of the file, else the default */
	struct style_choice frames;
	bool show_tids;
	const char *path;
	const char *save_path;
	bool quiet;
};

extern const struct option_group output_option_group;

option_setter set_report_format; /* const struct report_format * */
