#include "capture/database/postgresql/statements.h"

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

const struct server_kind postgresql_kind = { .telltale = "debug_query_string", .derive = derive };
