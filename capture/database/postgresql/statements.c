#include "capture/database/postgresql/statements.h"

#include "capture/database/postgresql/variables.h"

static int derive(const struct server_program *program, const struct debug_dirs *dirs,
		  struct statement_layout *layout, struct error *err)
{
	struct place *fields = layout->fields;

	layout->dialect = SQL_POSTGRESQL;
	fields[STATEMENT_CONNECTION_ID] = program_variable(program, "MyProcPid");
	fields[STATEMENT_TEXT] = program_variable(program, "debug_query_string");
	fields[STATEMENT_CLIENT] = program_variable(program, "MyProcPort");
	fields[STATEMENT_STAMP] = place_loaded_from(
		BASE_PROGRAM, program_getter(program, "GetCurrentStatementStartTimestamp").result);
	fields[STATEMENT_IN_TRANSACTION] = place_loaded_from(
		BASE_PROGRAM, program_getter(program, "IsTransactionOrTransactionBlock").result);
	if (!fields[STATEMENT_CONNECTION_ID].base || fields[STATEMENT_TEXT].size != 8 ||
	    !fields[STATEMENT_CLIENT].base)
		return error_set(err, ENOTSUP, "it does not keep its session in global variables");
	return 0;
}

/* The variable came with PostgreSQL 14. */
static struct place find_wait_event(const struct server_program *program)
{
	return place_load(program_variable(program, "my_wait_event_info"), 0, 4);
}

static string_id name_wait_event(const struct server_program *program, struct space *space,
				 const struct remote *memory, uint64_t value)
{
	struct profile *profile = space->profile;
	string_id name = text_returned_by(profile, program, memory, "pgstat_get_wait_event", value);
	string_id type =
		text_returned_by(profile, program, memory, "pgstat_get_wait_event_type", value);
	CLEANUP(buf_deinit) struct buf text = { 0 };

	if (!name || !type)
		return name;
	buf_format(&text, "%s:%s", profile_text(profile, type), profile_text(profile, name));
	return profile_add_string(profile, buf_slice(&text));
}

const struct server_kind postgresql_kind = { .telltale = "debug_query_string",
					     .derive = derive,
					     .find_wait_event = find_wait_event,
					     .name_wait_event = name_wait_event };
