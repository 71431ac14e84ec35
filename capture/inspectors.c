#include "capture/inspectors.h"

struct inspector *inspectors_create(struct profile *profile,
				    const struct inspector_options *options)
{
	struct inspector *list = NULL;

	if (options->queries)
		inspectors_add(&list,
			       queries_inspector_create(profile, options->queries,
							options->debug_dirs, options->notices));
	inspectors_add(&list, waits_inspector_create(options->waits));
	return list;
}
