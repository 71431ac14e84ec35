#include "capture/database/postgresql/sessions.h"

#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "capture/database/queries.h"
#include "capture/database/statement_copy.h"

#define SECONDS_UNTIL_2000 INT64_C(946684800)
#define MAX_SHOWN_STATEMENT 4096
/* In a Port, the names of the database and the user follow the two addresses and five more words.
 */
#define PORT_NAMES_START 320
#define PORT_NAME_WORDS 12

void session_reader_deinit(struct session_reader *reader)
{
	map_deinit(&reader->event_names);
	map_deinit(&reader->event_types);
	map_deinit(&reader->process_types);
}

struct party party_of_backend(const struct backend *backend)
{
	int32_t pid = backend->host_pid ? backend->host_pid : backend->pid;

	return (struct party){ .pid = pid, .tid = pid, .connection_id = backend->pid };
}

static string_id remembered_text(const struct session_reader *reader, struct map *texts_plus_one,
				 const struct backend *backend, const char *function,
				 uint32_t argument)
{
	const struct cluster *cluster = reader->cluster;
	uint64_t *text = map_slot(texts_plus_one, argument);

	if (!*text)
		*text = 1 +
			text_returned_by(reader->profile, cluster->program,
					 backend->host_pid ? &backend->memory : &cluster->memory,
					 function, argument);
	return *text - 1;
}

string_id wait_event_name(struct session_reader *reader, const struct backend *backend)
{
	return backend->wait_event ? remembered_text(reader, &reader->event_names, backend,
						     "pgstat_get_wait_event", backend->wait_event)
				   : 0;
}

PRINTF_LIKE(2) static string_id add_format(struct profile *profile, const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return profile_add_text(profile, text);
}

static string_id wait_event_text(struct session_reader *reader, const struct backend *backend)
{
	string_id name = wait_event_name(reader, backend);
	string_id type = name ? remembered_text(reader, &reader->event_types, backend,
						"pgstat_get_wait_event_type", backend->wait_event)
			      : 0;

	return type ? add_format(reader->profile, "%s:%s", profile_text(reader->profile, type),
				 profile_text(reader->profile, name))
		    : name;
}

int64_t age_of_timestamp(const struct session_reader *reader, int64_t timestamp)
{
	int64_t now_us = reader->now_ns / NS_PER_US - SECONDS_UNTIL_2000 * (NS_PER_S / NS_PER_US);

	return timestamp > 0 && timestamp < now_us ? (now_us - timestamp) * NS_PER_US : 0;
}

static string_id client_host(struct profile *profile, const struct backend_status *status)
{
	char host[NI_MAXHOST];

	if (status->client.ss_family == AF_UNIX)
		return profile_add_text(profile, "[local]");
	if (getnameinfo((const struct sockaddr *)&status->client,
			MIN(status->client_len, sizeof(status->client)), host, sizeof(host), NULL,
			0, NI_NUMERICHOST) != 0)
		return 0;
	return profile_add_text(profile, host);
}

/* They are the first two neighbours there that both point at a text. */
static void read_login(const struct session_reader *reader, const struct backend *backend,
		       struct db_session *session)
{
	uint64_t port = variable_in(reader->cluster->program, &backend->memory, "MyProcPort");
	uint64_t words[PORT_NAME_WORDS];

	remote_read(&backend->memory, port + PORT_NAMES_START, words, sizeof(words));
	for (size_t i = 0; port && !session->user && i + 1 < PORT_NAME_WORDS; i++) {
		if (!words[i] || words[i] % 8 || !words[i + 1] || words[i + 1] % 8)
			continue;
		session->user = text_at(reader->profile, &backend->memory, words[i + 1]);
		session->database = text_at(reader->profile, &backend->memory, words[i]);
	}
}

/* A text that was being replaced is left out: half of a literal would escape the masking. */
static string_id read_statement(const struct session_reader *reader, const struct backend *backend)
{
	const struct cluster *cluster = reader->cluster;
	size_t size = MIN(cluster->statement_size, MAX_SHOWN_STATEMENT);
	char text[MAX_SHOWN_STATEMENT];
	int32_t change_count;
	struct remote_piece pieces[] = {
		{ .addr = backend->status.statement, .bytes = text, .len = size },
		{ .addr = cluster->statuses_addr + backend->status_index * cluster->status_size,
		  .bytes = &change_count,
		  .len = sizeof(change_count) },
	};

	if (!remote_read_pieces(&cluster->memory, pieces, ARRAY_LEN(pieces)) ||
	    change_count != backend->status.change_count || change_count % 2)
		return 0;

	size_t len = strnlen(text, size);

	return statement_intern(reader->profile, (struct slice){ .ptr = text, .len = len },
				len + 1 >= size, reader->mode, SQL_POSTGRESQL);
}

/* The numbers of the states differ between versions. A statement may wait for its client too. */
static bool is_active(const struct session_reader *reader, const struct backend *backend)
{
	if (backend->host_pid &&
	    variable_in(reader->cluster->program, &backend->memory, "debug_query_string"))
		return true;
	return backend->wait_event != WAIT_EVENT_CLIENT_READ && backend->status.transaction_start;
}

static void describe_work(const struct session_reader *reader, const struct backend *backend,
			  const struct sample *sample, struct db_session *session)
{
	const struct backend_status *status = &backend->status;
	string_id statement = read_statement(reader, backend);
	bool is_cut = slice_ends_with(profile_string(reader->profile, statement), " ...");

	if (status->transaction_start || (sample && sample->flags & SAMPLE_IN_TRANSACTION))
		session->flags |= DB_SESSION_IN_TRANSACTION;
	session->transaction_ns = age_of_timestamp(reader, status->transaction_start);
	if (!is_active(reader, backend)) {
		session->last_statement = statement;
		session->idle_ns = age_of_timestamp(reader, status->state_start);
		return;
	}
	session->flags |= DB_SESSION_ACTIVE;
	session->statement_ns = age_of_timestamp(reader, status->statement_start);
	session->statement = statement;
	if ((!statement || is_cut) && sample && sample->query &&
	    !slice_is(profile_string(reader->profile, sample->query), CHANGED_STATEMENT))
		session->statement = sample->query;
}

struct db_session read_session(struct session_reader *reader, const struct backend *backend,
			       const struct sample *sample)
{
	const struct backend_status *status = &backend->status;
	struct profile *profile = reader->profile;
	struct db_session session = { .party = party_of_backend(backend),
				      .server_pid = reader->server_pid,
				      .state = wait_event_text(reader, backend) };
	string_id type = remembered_text(reader, &reader->process_types, backend,
					 "GetBackendTypeDesc", status->type);

	if (type ? !slice_is(profile_string(profile, type), "client backend")
		 : !status->client_len) {
		session.flags = DB_SESSION_BACKGROUND;
		session.role = type ? type : profile_add_text(profile, "background process");
	}
	if (status->client_len)
		session.host = client_host(profile, status);
	if (status->client_len && backend->host_pid)
		read_login(reader, backend, &session);
	/* The others, such as the checkpointer, run no statements and must not be ended. */
	if (!status->database)
		return session;
	describe_work(reader, backend, sample, &session);
	session.release = add_format(profile, "SELECT pg_terminate_backend(%d)", backend->pid);
	session.cancel = add_format(profile, "SELECT pg_cancel_backend(%d)", backend->pid);
	return session;
}

static string_id version_of(struct profile *profile, const struct binary *program)
{
	static const char prefix[] = "\0PostgreSQL ";
	GElf_Shdr header;

	if (!binary_section(program, ".rodata", &header))
		return 0;

	struct slice rest = binary_bytes_at(program, header.sh_addr);

	for (const char *at;
	     rest.len && (at = memmem(rest.ptr, rest.len, prefix, sizeof(prefix) - 1));) {
		rest = slice_between(at + sizeof(prefix) - 1, slice_end(rest));

		struct slice version = { .ptr = rest.ptr, .len = strnlen(rest.ptr, rest.len) };

		if (version.len && version.ptr[0] >= '1' && version.ptr[0] <= '9')
			return profile_add_string(profile, slice_take_until(&version, ' '));
	}
	return 0;
}

struct db_server read_server(const struct session_reader *reader)
{
	static const char *const reserves[] = { "ReservedBackends", "ReservedConnections",
						"SuperuserReservedConnections" };
	const struct cluster *cluster = reader->cluster;
	uint64_t most = variable_in(cluster->program, &cluster->memory, "MaxConnections");

	for (size_t i = 0; i < ARRAY_LEN(reserves); i++) {
		uint64_t reserve = variable_in(cluster->program, &cluster->memory, reserves[i]);

		most -= MIN(most, reserve);
	}
	return (struct db_server){ .pid = reader->server_pid,
				   .name = profile_add_text(reader->profile, "postgres"),
				   .version = version_of(reader->profile, cluster->program->binary),
				   .max_connections = most };
}
