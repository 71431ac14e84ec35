/* What differs when the program is called by the name pt-pmp. */
#pragma once

#include "cmd/pipeline.h"
#include "cmd/target.h"

bool called_as_pt_pmp(const char *program);

/* Set the three pointers, which are borrowed, and zero the rest. */
struct compat {
	const struct option_set *sets;
	struct target_settings *target;
	struct pipeline_settings *pipeline;
	VEC(char *) kept; /* the option files' text, which the settings point into */
};

void compat_deinit(struct compat *compat);
/* options_parse(), after pt-pmp's defaults and Percona Toolkit's option files. */
int compat_parse(struct compat *compat, int argc, char **argv, const char *usage,
		 struct arguments *files, struct error *err);
