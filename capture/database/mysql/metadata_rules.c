#include "capture/database/mysql/metadata_rules.h"

#include <stdio.h>

#include "capture/database/mysql/layout.h"

#define MAX_KEY_SIZE 400

#define GLOBAL_READ_LOCK "global read lock"
#define BACKUP_LOCK "backup lock"
#define USER_LOCK "user lock"

static const char *const mariadb_modes[] = {
	"intention exclusive", "shared",	  "shared high-priority",
	"shared read",	       "shared write",	  "shared upgradable",
	"shared read-only",    "shared no-write", "shared no-read-write",
	"exclusive",
};

static const char *const mysql_modes[] = {
	"intention exclusive",	"shared",	    "shared high-priority",
	"shared read",		"shared write",	    "shared low-priority write",
	"shared upgradable",	"shared read-only", "shared no-write",
	"shared no-read-write", "exclusive",
};

/* MariaDB's one lock on the whole server has modes of its own, in three runs. */
enum { FIRST_READ_LOCK_MODE = 5, FIRST_WRITER_MODE = 7, BACKUP_MODE_COUNT = 14 };
enum { MODE_INTENTION_EXCLUSIVE };

/* The first load of that size that lies so many loads away from the first argument. */
static struct place load_through(struct traced_code code,
				 const struct flow_assumptions *assumptions, size_t loads,
				 uint8_t size)
{
	DATA_FLOW_TRACE(trace, code, assumptions);

	for (const struct finding *found; (found = data_flow_next(&trace));)
		if (found->kind == FOUND_LOAD && found->field.base == BASE_ARGUMENT &&
		    found->field.loads == loads && found->field.size == size)
			return found->field;
	return (struct place){ 0 };
}

static bool derive_queue_rules(const struct server_program *program, struct ticket_layout *layout)
{
	struct traced_code code = program_function(
		program, "_ZNK10MDL_ticket28is_incompatible_when_waitingE13enum_mdl_type");
	struct flow_assumptions first = { .second_argument = place_constant(0),
					  .field = load_through(code, NULL, 2, 4) };
	struct flow_assumptions second = first;

	second.field_value = 1;
	layout->queue_order = place_load((struct place){ .base = BASE_ARGUMENT },
					 place_field_offset(first.field), 4);
	layout->queue_rules_at = place_field_offset(load_through(code, &first, 3, 2));
	layout->queue_rules_size =
		place_field_offset(load_through(code, &second, 3, 2)) - layout->queue_rules_at;
	return layout->queue_rules_size && layout->queue_rules_size / 2 <= MAX_LOCK_MODES;
}

bool ticket_layout_derive(const struct mysql_server *server, struct ticket_layout *layout)
{
	const struct server_program *program = &server->program;
	struct traced_code create =
		program_function(program, "_ZN10MDL_ticket6createEP11MDL_context13enum_mdl_type");
	struct place mode = field_set_by(create, BASE_SECOND_ARGUMENT);
	struct place context = field_set_by(create, BASE_ARGUMENT);
	struct place strategy = load_through(
		program_function(program,
				 "_ZNK10MDL_ticket28is_incompatible_when_grantedE13enum_mdl_type"),
		NULL, 2, 8);
	/* Both look at the byte that tells a lock's kind: one from a ticket, one from a context. */
	struct place name =
		server->is_mariadb
			? load_through(
				  program_function(program, "_ZNK10MDL_ticket13get_type_nameEv"),
				  NULL, 2, 1)
			: load_through(program_function(program, "_ZNK11MDL_context9has_locksE"
								 "N7MDL_key18enum_mdl_namespaceE"),
				       NULL, 3, 1);
	uint64_t first_at;

	*layout = (struct ticket_layout){
		.mark = server_class_mark(server, "_ZTV10MDL_ticket"),
		.mode_at = place_field_offset(mode),
		.context_at = place_field_offset(context),
		.lock_at = strategy.offsets[0],
		.strategy_at = strategy.offsets[1],
		.name_at = place_field_offset(name),
	};
	return layout->mark && mode.base && context.base && strategy.base &&
	       ticket_list_derive(program, 0, &first_at, &layout->next_at) &&
	       (layout->mode_at | layout->context_at | layout->lock_at | layout->next_at) <=
		       MAX_TICKET_SIZE - 8 &&
	       (server->is_mariadb || derive_queue_rules(program, layout));
}

static void read_tables(const struct mysql_server *server, uint64_t held, uint64_t queued,
			uint64_t size, struct lock_rules *rules)
{
	if (size <= sizeof(rules->held) &&
	    remote_read(&server->remote, held, rules->held, size) == size &&
	    remote_read(&server->remote, queued, rules->queued, size) == size)
		rules->mode_count = size / sizeof(*rules->held);
}

static uint64_t static_member(const struct mysql_server *server, const char *class_name,
			      const char *member, uint64_t *size)
{
	char name[128];

	snprintf(name, sizeof(name), "_ZN8MDL_lock%s%sE", class_name, member);
	return program_address_of(&server->program, name, size);
}

/* MariaDB has a class for each set of rules. */
static struct lock_rules mariadb_rules(const struct mysql_server *server, uint64_t strategy)
{
	static const char *const classes[] = { "15MDL_backup_lock", "15MDL_object_lock",
					       "15MDL_scoped_lock" };
	uint64_t mark = remote_number(&server->remote, strategy, 8);
	char vtable[64];

	for (size_t i = 0; mark && i < ARRAY_LEN(classes); i++) {
		struct lock_rules rules = { .is_backup_lock = i == 0 };

		snprintf(vtable, sizeof(vtable), "_ZTVN8MDL_lock%sE", classes[i]);
		if (mark != server_class_mark(server, vtable))
			continue;

		uint64_t size,
			held = static_member(server, classes[i], "22m_granted_incompatible", &size);

		read_tables(server, held,
			    static_member(server, classes[i], "22m_waiting_incompatible", NULL),
			    size, &rules);
		return rules;
	}
	return (struct lock_rules){ 0 };
}

struct lock_rules lock_rules_read(const struct mysql_server *server,
				  const struct ticket_layout *layout, uint64_t lock)
{
	const struct server_program *program = &server->program;
	uint64_t strategy = remote_number(&server->remote, lock + layout->strategy_at, 8);
	struct lock_rules rules = { 0 };

	if (server->is_mariadb)
		return mariadb_rules(server, strategy);

	uint64_t order = remote_place(&server->remote, lock, layout->queue_order);

	if (order < 4 && strategy &&
	    (strategy ==
		     program_address_of(program, "_ZN8MDL_lock22m_object_lock_strategyE", NULL) ||
	     strategy ==
		     program_address_of(program, "_ZN8MDL_lock22m_scoped_lock_strategyE", NULL)))
		read_tables(server, strategy,
			    strategy + layout->queue_rules_at + order * layout->queue_rules_size,
			    layout->queue_rules_size, &rules);
	return rules;
}

const char *metadata_lock_kind(const char *state)
{
	if (strstr(state, "User lock") || strstr(state, "locking service"))
		return USER_LOCK;
	if (strstr(state, "global read lock") || strstr(state, "commit lock"))
		return GLOBAL_READ_LOCK;
	return strstr(state, "backup lock") ? BACKUP_LOCK : "metadata lock";
}

string_id metadata_lock_name(const struct mysql_server *server, const struct ticket_layout *layout,
			     uint64_t lock, const char *state)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	struct slice what = slice_of(state);
	char key[MAX_KEY_SIZE + 2] = { 0 };

	/* The name of a user lock is a literal of some statement. */
	if (slice_take(&what, "Waiting for ") && slice_ends_with(what, " metadata lock"))
		what.len -= strlen("metadata lock");
	else if (strcmp(metadata_lock_kind(state), USER_LOCK) == 0 && server->mode == QUERIES_RAW)
		what.len = 0;
	else
		return 0;
	if (!layout->name_at)
		return 0;
	remote_read(&server->remote, lock + layout->name_at + 1, key, MAX_KEY_SIZE);

	const char *schema = key, *name = key + strlen(key) + 1;

	buf_format(&text, "%.*s%s%s%s", slice_is(what, "table ") ? 0 : (int)what.len, what.ptr,
		   schema, *schema && *name ? "." : "", name);
	return server_name_in(server, text.data, text.len + 1);
}

const char *metadata_mode_name(const struct lock_rules *rules, uint32_t mode)
{
	if (rules->is_backup_lock || mode >= rules->mode_count)
		return NULL;
	if (rules->mode_count == ARRAY_LEN(mariadb_modes))
		return mariadb_modes[mode];
	return rules->mode_count == ARRAY_LEN(mysql_modes) ? mysql_modes[mode] : NULL;
}

const char *metadata_holder_phrase(const struct lock_rules *rules, uint32_t mode, const char *kind)
{
	const char *read_lock = "holds the global read lock, as after FLUSH TABLES WITH READ LOCK";
	const char *writer = "is writing, or has locked a table for writing";

	if (rules->is_backup_lock && rules->mode_count == BACKUP_MODE_COUNT) {
		if (mode < FIRST_READ_LOCK_MODE)
			return "holds the backup lock, as after BACKUP STAGE";
		return mode < FIRST_WRITER_MODE ? read_lock : writer;
	}
	if (strcmp(kind, GLOBAL_READ_LOCK) == 0)
		return mode == MODE_INTENTION_EXCLUSIVE ? writer : read_lock;
	if (strcmp(kind, BACKUP_LOCK) == 0 && !rules->is_backup_lock)
		return mode == MODE_INTENTION_EXCLUSIVE
			       ? "is changing a definition, which a backup must wait for"
			       : "holds the backup lock, as after LOCK INSTANCE FOR BACKUP";
	return NULL;
}
