#include "capture/database/mysql/layout.h"

#include "capture/database/mysql/statements.h"

#define MAX_ENGINES 64

static const struct place argument = { .base = BASE_ARGUMENT };

static struct place field_after(struct place field, uint64_t distance)
{
	return field.base ? place_load(argument, field.offsets[0] + distance, 8) : field;
}

static struct place field_returned_by(const struct server_program *program, const char *name)
{
	return plain_field(result_loaded_by(program_function(program, name)));
}

/* The field whose object the function calls a virtual function of. */
static struct place field_called_through(struct traced_code code)
{
	DATA_FLOW_TRACE(trace, code, NULL);

	for (const struct finding *found; (found = data_flow_next(&trace));)
		if (found->kind == FOUND_LOAD && found->field.base == BASE_ARGUMENT &&
		    found->field.loads == 3 && !found->field.offsets[1])
			return place_object(place_object(found->field));
	return (struct place){ 0 };
}

bool ticket_list_derive(const struct server_program *program, size_t list, uint64_t *first_at,
			uint64_t *next_at)
{
	struct flow_assumptions duration = { .second_argument = place_constant(list) };
	DATA_FLOW_TRACE(trace,
			program_function(program, "_ZN11MDL_context27release_locks_stored_before"
						  "E17enum_mdl_durationP10MDL_ticket"),
			&duration);

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		if (found->kind != FOUND_LOAD || found->field.base != BASE_ARGUMENT ||
		    found->field.loads != 2 || found->field.size != 8)
			continue;
		*first_at = found->field.offsets[0];
		*next_at = found->field.offsets[1];
		return true;
	}
	return false;
}

/* The deadlock detector visits the context of each table's user, and goes on to the next table. */
bool table_users_layout_derive(const struct server_program *program,
			       struct table_users_layout *layout)
{
	struct traced_code code = program_function(
		program,
		"_ZN11TABLE_SHARE14visit_subgraphEP14Wait_for_flushP26MDL_wait_for_graph_visitor");
	DATA_FLOW_TRACE(trace, code, NULL);
	DATA_FLOW_TRACE(again, code, NULL);
	const struct finding *found;

	*layout = (struct table_users_layout){ 0 };
	while (!layout->context_at && (found = data_flow_next(&trace))) {
		struct place context = found->values[1];

		if (found->kind != FOUND_CALL || context.base != BASE_ARGUMENT || context.loads < 3)
			continue;
		layout->first_table = place_object(context);
		layout->user_at = place_field_offset(context);
		layout->context_at = place_addend(context);
	}
	while (layout->context_at && (found = data_flow_next(&again))) {
		layout->next_at = place_field_offset(found->field);
		if (found->kind == FOUND_LOAD && layout->next_at != layout->user_at &&
		    places_are_equal(place_object(found->field), layout->first_table))
			return true;
	}
	return false;
}

static void derive_metadata_context(const struct server_program *program,
				    struct mysql_layout *layout)
{
	struct place context = program_getter(program, "thd_mdl_context").result;
	struct place awaited = field_called_through(program_function(
		program, "_ZN11MDL_context14visit_subgraphEP26MDL_wait_for_graph_visitor"));
	/* A context begins with its MDL_wait. */
	struct place outcome = field_returned_by(program, "_ZN8MDL_wait10get_statusEv");
	struct table_users_layout users;
	uint64_t first_at, next_at;

	if (!context.base && table_users_layout_derive(program, &users))
		context = place_add(argument, users.context_at);
	if (context.base != BASE_ARGUMENT || context.loads || !awaited.base || !outcome.base)
		return;
	for (size_t list = 0; list < TICKET_LIST_COUNT; list++) {
		if (!ticket_list_derive(program, list, &first_at, &next_at))
			return;
		layout->fields[SESSION_TICKETS + list] = place_load(context, first_at, 8);
	}
	layout->metadata_context = context;
	layout->fields[SESSION_AWAITED] = place_load(context, awaited.offsets[0], 8);
	layout->fields[SESSION_WAIT_OUTCOME] =
		place_load(context, outcome.offsets[0], outcome.size);
}

/* Where a handlerton has its slot. */
static struct place slot_field(const struct server_program *program)
{
	DATA_FLOW_TRACE(trace, program_function(program, "thd_ha_data"), NULL);
	DATA_FLOW_TRACE(other, program_function(program, "thd_get_ha_data"), NULL);

	for (const struct finding *found;
	     (found = data_flow_next(&trace)) || (found = data_flow_next(&other));)
		if (found->kind == FOUND_LOAD && found->field.base == BASE_SECOND_ARGUMENT)
			return found->field;
	return (struct place){ 0 };
}

/* MySQL moves the array out of the session if there are very many engines. That is not followed. */
static struct place engine_entry(const struct server_program *program, struct place slot_at,
				 uint64_t slot)
{
	bool returns_address = program_exports(program, "thd_ha_data");
	struct flow_assumptions assumptions = { .field = slot_at, .field_value = slot };
	DATA_FLOW_TRACE(
		trace,
		program_function(program, returns_address ? "thd_ha_data" : "thd_get_ha_data"),
		&assumptions);

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		struct place result = found->values[0];

		if (found->kind == FOUND_RETURN && result.base == BASE_ARGUMENT &&
		    result.loads == !returns_address)
			return place_add(argument, result.offsets[0]);
	}
	return (struct place){ 0 };
}

/* Each of MariaDB's accessors goes through the session's Security_context. */
static struct place account_field(const struct server_program *program, const char *name,
				  struct mysql_layout *layout)
{
	struct place place = result_loaded_by(program_function(program, name));

	if (place.loads != 2)
		return (struct place){ 0 };
	layout->fields[SESSION_ACCOUNT] = place_object(place);
	return place_load(argument, place.offsets[1], 8);
}

static void derive_mariadb(const struct server_program *program, struct mysql_layout *layout)
{
	struct place *fields = layout->fields;

	fields[SESSION_COMMAND] = field_returned_by(program, "thd_current_command");
	fields[SESSION_STATE] = mysql_state_field(program);
	fields[SESSION_START_S] =
		lowest_field_used_by(program_function(program, "thd_start_utime"), FOUND_LOAD);
	fields[SESSION_DATABASE] =
		plain_field(place_load(program_getter(program, "thd_current_db").result, 0, 8));
	fields[SESSION_IS_REPLICA] = field_returned_by(program, "thd_is_slave");
	layout->user = account_field(program, "thd_user_name", layout);
	layout->host = account_field(program, "thd_client_host", layout);
	layout->ip = account_field(program, "thd_client_ip", layout);
}

/* The leader clears a flag in each session of the group, and follows a link to the next. */
static void derive_commit_group(const struct server_program *program, struct place *fields)
{
	DATA_FLOW_TRACE(
		trace,
		program_function(program,
				 "_ZN20Commit_stage_manager11signal_doneEP3THDNS_7StageIDE"),
		NULL);

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		struct place field = found->field;

		if (field.base != BASE_SECOND_ARGUMENT)
			continue;
		field.base = BASE_ARGUMENT;
		if (found->kind == FOUND_STORE && field.loads == 1 && field.size == 1 &&
		    !fields[SESSION_IS_COMMITTING].base)
			fields[SESSION_IS_COMMITTING] = field;
		if (field.loads == 2 && fields[SESSION_IS_COMMITTING].base &&
		    field.offsets[1] == fields[SESSION_IS_COMMITTING].offsets[0]) {
			fields[SESSION_NEXT_TO_COMMIT] = place_object(field);
			return;
		}
	}
}

static void derive_mysql(const struct server_program *program, struct mysql_layout *layout)
{
	struct place *fields = layout->fields;
	bool is_version_5 = program_exports(program, "thd_slave_thread");

	fields[SESSION_COMMAND] = plain_field(field_set_by(
		program_function(program, "_ZN3THD11set_commandE19enum_server_command"),
		BASE_SECOND_ARGUMENT));
	fields[SESSION_STATE] = mysql_state_field(program);
	fields[SESSION_START_S] = fields[SESSION_STAMP];
	fields[SESSION_DATABASE] = lowest_field_used_by(
		program_function(program, "_ZN3THD6set_dbERK17MYSQL_LEX_CSTRING"), FOUND_STORE);
	fields[SESSION_ACCOUNT] = pointer_exchanged_by(
		program_function(program, "_Z24thd_get_security_contextP3THDPP16Security_context"));
	fields[SESSION_IS_REPLICA] = field_returned_by(
		program, is_version_5 ? "thd_slave_thread" : "_Z16thd_slave_threadPK3THD");
	fields[SESSION_INSTRUMENT] = field_returned_by(program, "_Z11thd_get_psiP3THD");
	layout->user = field_returned_by(program, "_ZNK16Security_context4userEv");
	layout->host = field_returned_by(program, "_ZNK16Security_context4hostEv");
	layout->ip = field_returned_by(program, "_ZNK16Security_context2ipEv");
	derive_commit_group(program, fields);
}

/* What depends on the program alone. */
static void derive_layout(const struct server_program *program, struct mysql_layout *layout)
{
	struct statement_layout statement = { 0 };
	struct place *fields = layout->fields;
	struct place slot_at = slot_field(program);

	mysql_statement_layout(program, &statement);
	*layout = (struct mysql_layout){
		.is_derived = true,
		.fields = { [SESSION_VTABLE] = statement.fields[STATEMENT_VTABLE],
			    [SESSION_ID] = statement.fields[STATEMENT_CONNECTION_ID],
			    [SESSION_TEXT] = statement.fields[STATEMENT_TEXT],
			    [SESSION_TEXT_LEN] = statement.fields[STATEMENT_TEXT_LEN],
			    [SESSION_STAMP] = statement.fields[STATEMENT_STAMP],
			    [SESSION_STAMP_REST] = statement.fields[STATEMENT_STAMP_REST],
			    [SESSION_IN_TRANSACTION] = statement.fields[STATEMENT_IN_TRANSACTION] },
		.engine_entry = engine_entry(program, slot_at, 0),
	};
	layout->engine_entry_size =
		engine_entry(program, slot_at, 1).offsets[0] - layout->engine_entry.offsets[0];
	(is_mariadb(program) ? derive_mariadb : derive_mysql)(program, layout);
	/* Both servers declare these three in a row. */
	fields[SESSION_START_US] = field_after(fields[SESSION_START_S], 8);
	fields[SESSION_FALSE_TIME] = field_after(fields[SESSION_START_S], 16);
	derive_metadata_context(program, layout);
}

bool mysql_server_open(struct mysql_server *server, struct mysql_layouts *layouts)
{
	const struct observed_process *process = server->process;
	struct server_program *program = &server->program;

	if (!server_program_init(program, process->space) || !program->binary ||
	    gelf_getclass(program->binary->elf) != ELFCLASS64 ||
	    !program_exports(program, mysql_kind.telltale))
		return false;
	server->remote = (struct remote){ .space = process->live ? NULL : process->space,
					  .tid = process->live ? process->live->live_tid : 0,
					  .program = program->binary,
					  .bias = program->bias };
	server->is_mariadb = is_mariadb(program);
	if (!layouts)
		return true;

	struct mysql_layout *layout = VEC_SLOT(&layouts->list, program->binary->index);

	if (!layout->is_derived)
		derive_layout(program, layout);
	server->layout = *layout;
	return true;
}

/* MariaDB lists the plugins by slot, and each begins with its name. */
static uint64_t mariadb_slot_of(const struct mysql_server *server, const char *engine)
{
	uint64_t plugins[MAX_ENGINES];
	char name[16];

	remote_read(&server->remote, program_address_of(&server->program, "hton2plugin", NULL),
		    plugins, sizeof(plugins));
	for (size_t slot = 0; slot < MAX_ENGINES; slot++) {
		if (!plugins[slot])
			continue;
		remote_read(&server->remote, remote_number(&server->remote, plugins[slot], 8), name,
			    sizeof(name));
		if (strncmp(name, engine, sizeof(name)) == 0)
			return slot;
	}
	return MAX_ENGINES;
}

static uint64_t mysql_slot_of_innodb(const struct mysql_server *server)
{
	uint64_t handlerton = server_variable(server, "innodb_hton");

	return handlerton ? remote_place(&server->remote, handlerton, slot_field(&server->program))
			  : MAX_ENGINES;
}

struct place mysql_engine_data(const struct mysql_server *server, const char *engine)
{
	const struct mysql_layout *layout = &server->layout;
	uint64_t slot =
		server->is_mariadb ? mariadb_slot_of(server, engine) : mysql_slot_of_innodb(server);

	if (slot >= MAX_ENGINES || !layout->engine_entry_size || layout->engine_entry_size > 256)
		return (struct place){ 0 };
	return place_load(layout->engine_entry, slot * layout->engine_entry_size, 8);
}

/*
 * An engine's entry ends with two Ha_trx_info of three words, and one word more. The middle word of
 * each points to the engine while that takes part in the statement, or in the transaction.
 */
void mysql_layout_add_innodb(struct mysql_server *server)
{
	struct place *fields = server->layout.fields;
	uint64_t size = server->layout.engine_entry_size;

	fields[SESSION_ENGINE_DATA] = mysql_engine_data(server, "InnoDB");
	fields[SESSION_ENGINE_IN_STATEMENT] = field_after(fields[SESSION_ENGINE_DATA], size - 48);
	fields[SESSION_ENGINE_IN_TRANSACTION] = field_after(fields[SESSION_ENGINE_DATA], size - 24);
}
