/* A profile with what it takes to judge and to name its stacks. It must not be moved. */
#pragma once

#include "cmd/rule_options.h"
#include "samples/label.h"

struct named_profile {
	struct profile profile;
	struct rules *rules;
	struct labeler labeler;
};

static inline void named_profile_init(struct named_profile *named,
				      const struct rule_settings *settings)
{
	struct error ignored; /* the files were checked at the start */

	profile_init(&named->profile);
	named->rules = rules_create(&named->profile);
	named->labeler = (struct labeler){ .profile = &named->profile, .style = FRAMES_FUNCTION };
	rule_settings_load(settings, named->rules, &ignored);
}

static inline void named_profile_deinit(struct named_profile *named)
{
	labeler_deinit(&named->labeler);
	rules_destroy(named->rules);
	profile_deinit(&named->profile);
}
