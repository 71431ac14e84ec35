#include "capture/database/mysql/replica_workers.h"

#include <inttypes.h>
#include <stdio.h>

#define WORKER_WORDS 64	  /* of MariaDB's rpl_parallel_thread, among which is its session */
#define SESSION_WORDS 256 /* of MySQL's THD, among which is its worker */
#define MAX_WORKERS 16384

static void set_number(const struct mysql_server *server, struct mysql_session *session,
		       uint64_t number)
{
	char text[64];

	snprintf(text, sizeof(text), "replica worker %" PRIu64, number);
	session->shown.role = profile_add_text(server->profile, text);
}

/* The pool begins with an array of workers. It ends where one leads to no replica's session. */
static void number_mariadb_workers(struct mysql_server *server)
{
	const struct remote *remote = &server->remote;
	uint64_t workers = remote_number(
		remote, program_address_of(&server->program, "global_rpl_thread_pool", NULL), 8);
	uint64_t words[WORKER_WORDS];

	for (uint64_t number = 1; workers && number <= MAX_WORKERS; number++) {
		struct mysql_session *session = NULL;

		remote_read(remote, remote_number(remote, workers + 8 * (number - 1), 8), words,
			    sizeof(words));
		for (size_t i = 0; !session && i < WORKER_WORDS; i++)
			session = session_at(server, words[i]);
		if (!session || session->shown.role)
			return;
		set_number(server, session, number);
	}
}

/* The session points to an object of class Slave_worker, which has the number. */
static void number_mysql_worker(struct mysql_server *server, struct mysql_session *session,
				struct place number)
{
	uint64_t mark = server_class_mark(server, "_ZTV12Slave_worker"), words[SESSION_WORDS];

	remote_read(&server->remote, session->address, words, sizeof(words));

	uint64_t *marks = server_read_each(server, words, SESSION_WORDS, sizeof(*marks));

	for (size_t i = 0; mark && number.base && !session->shown.role && i < SESSION_WORDS; i++)
		if (marks[i] == mark)
			set_number(server, session,
				   remote_place(&server->remote, words[i], number));
	free(marks);
}

void replica_workers_number(struct mysql_server *server)
{
	struct place number = { 0 };

	if (server->is_mariadb) {
		number_mariadb_workers(server);
		return;
	}
	VEC_FOR_EACH (session, &server->sessions) {
		if (!session->fields[SESSION_IS_REPLICA])
			continue;
		if (!number.base)
			number = first_field_loaded_by(
				program_function(
					&server->program,
					"_ZN12Slave_worker20set_info_search_keysEP16Rpl_info_handler"),
				4);
		number_mysql_worker(server, session, number);
	}
}
