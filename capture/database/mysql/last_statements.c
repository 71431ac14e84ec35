#include "capture/database/mysql/last_statements.h"

#include "capture/database/statement_copy.h"

struct history_layout {
	struct place statement;	     /* the outermost one, from a PFS_thread */
	struct place text, text_len; /* from that */
};

/* The function that records a text stores its length, and copies it to a buffer. */
static void derive_text(const struct server_program *program, struct history_layout *layout)
{
	DATA_FLOW_TRACE(
		trace,
		program_function(program,
				 "_Z25pfs_set_statement_text_vcP20PSI_statement_lockerPKcj"),
		NULL);
	struct place statement = { .base = BASE_ARGUMENT };

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		const struct place *values = found->values;

		if (found->kind == FOUND_STORE && found->field.loads == 2 &&
		    values[0].base == BASE_THIRD_ARGUMENT)
			layout->text_len = place_load(statement, found->field.offsets[1], 4);
		if (found->kind == FOUND_CALL && values[0].base == BASE_ARGUMENT &&
		    values[0].loads == 2 && values[1].base == BASE_SECOND_ARGUMENT)
			layout->text = place_load(statement, values[0].offsets[1], 8);
	}
}

/*
 * The table of current statements goes from its container to a page, from there to a thread, and
 * from there to the thread's array of statements, whose first it then looks into.
 */
static void derive_statement(const struct server_program *program, struct history_layout *layout)
{
	struct flow_assumptions assumptions = { .indexes_are_zero = true };
	DATA_FLOW_TRACE(
		trace,
		program_function(program, "_ZN31table_events_statements_current7rnd_posEPKv"),
		&assumptions);

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		uint64_t array_at = place_field_offset(place_object(found->field));

		/* A container and its pages are small, and a thread is not. */
		if (found->kind == FOUND_LOAD && found->field.base == BASE_PROGRAM &&
		    found->field.loads >= 4 && array_at > 256) {
			layout->statement =
				place_load((struct place){ .base = BASE_ARGUMENT }, array_at, 8);
			return;
		}
	}
}

static void read_last_statement(struct mysql_server *server, const struct history_layout *layout,
				struct mysql_session *session)
{
	const struct remote *remote = &server->remote;
	uint64_t statement =
		remote_place(remote, session->fields[SESSION_INSTRUMENT], layout->statement);
	struct place places[] = { layout->text, layout->text_len };
	uint64_t values[ARRAY_LEN(places)], limit = server_variable(server, "pfs_max_sqltext");
	char text[MAX_STATEMENT_LEN];

	if (!statement || !remote_places(remote, statement, places, ARRAY_LEN(places), values) ||
	    values[1] > limit)
		return;

	size_t len = MIN(values[1], sizeof(text));

	if (remote_read(remote, values[0], text, len) == len)
		session->shown.last_statement =
			statement_intern(server->profile, (struct slice){ text, len },
					 len < values[1] || len == limit, server->mode, SQL_MYSQL);
}

void last_statements_read(struct mysql_server *server)
{
	bool *is_blocker = must_alloc(server->sessions.len + 1, sizeof(*is_blocker));
	struct history_layout layout = { 0 };
	bool is_derived = false;

	VEC_FOR_EACH (blocker, &server->found.blockers)
		is_blocker[blocker->session] = true;
	VEC_FOR_EACH (session, &server->sessions) {
		if (!session->fields[SESSION_INSTRUMENT] || session_is_active(session) ||
		    (!session->fields[SESSION_IN_TRANSACTION] &&
		     !is_blocker[session_index(server, session)]))
			continue;
		if (!is_derived) {
			derive_text(&server->program, &layout);
			derive_statement(&server->program, &layout);
			is_derived = true;
		}
		read_last_statement(server, &layout, session);
	}
	free(is_blocker);
}
