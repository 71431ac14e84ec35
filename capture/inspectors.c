#include "capture/inspectors.h"

#include "capture/database/mysql/inspector.h"
#include "capture/database/mysql/statements.h"
#include "capture/database/postgresql/inspector.h"
#include "capture/database/postgresql/statements.h"
#include "capture/runtimes/go.h"
#include "capture/runtimes/python.h"
#include "capture/waits/kernel_waits.h"

const struct server_kind *const server_kinds[] = { &postgresql_kind, &mysql_kind, NULL };

/*
 * A server's waits are those of its sessions, so they need the statements too. Whoever did not ask
 * for those is not warned that a program has none.
 */
static struct inspector_options complete_options(struct inspector_options options)
{
	if (options.waits == WAITS_ALL && !options.queries) {
		options.queries = QUERIES_MASKED;
		options.notices = NULL;
	}
	return options;
}

struct inspector *inspectors_create(struct profile *profile, const struct inspector_options *given)
{
	const struct inspector_options completed = complete_options(*given);
	const struct inspector_options *options = &completed;
	struct inspector *list = NULL;

	if (options->queries)
		inspectors_add(&list,
			       queries_inspector_create(profile, options->queries, server_kinds,
							options->debug_dirs, options->notices));
	if (options->queries)
		inspectors_add(&list, mysql_inspector_create(profile, options->queries,
							     options->waits == WAITS_ALL,
							     options->notices));
	if (options->waits == WAITS_ALL)
		inspectors_add(&list, kernel_waits_inspector_create(profile));
	if (options->queries && options->waits == WAITS_ALL)
		inspectors_add(&list, postgresql_inspector_create(profile, options->queries));
	if (!options->no_runtimes)
		inspectors_add(&list, python_inspector_create(&(struct python_options){
					      .wants_waits = options->waits == WAITS_ALL,
					      .notices = given->notices }));
	inspectors_add(&list, waits_inspector_create(options->waits));
	inspectors_add(&list, go_inspector_create(&(struct go_options){
				      .is_asked_for = options->goroutines,
				      .no_runtimes = options->no_runtimes,
				      .wants_waits = options->waits == WAITS_ALL,
				      .notices = given->notices }));
	return list;
}
