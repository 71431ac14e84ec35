#include "capture/inspectors.h"

#include "capture/database/mysql/statements.h"
#include "capture/database/postgresql/statements.h"

static const struct server_kind *const server_kinds[] = { &postgresql_kind, &mysql_kind, NULL };

struct inspector *inspectors_create(struct profile *profile,
				    const struct inspector_options *options)
{
	struct inspector *list = NULL;

	if (options->queries)
		inspectors_add(&list,
			       queries_inspector_create(profile, options->queries, server_kinds,
							options->debug_dirs, options->notices));
	inspectors_add(&list, waits_inspector_create(options->waits));
	return list;
}
