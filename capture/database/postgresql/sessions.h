/* Describes PostgreSQL's processes as pg_stat_activity does, and the server as a whole. */
#pragma once

#include "base/map.h"
#include "capture/database/postgresql/cluster.h"
#include "samples/sql_mask.h"
#include "samples/wait.h"

/* Set the fields up to `now_ns`, and zero the rest. */
struct session_reader {
	const struct cluster *cluster;
	struct profile *profile;
	enum query_mode mode;
	int32_t server_pid;
	int64_t now_ns; /* since the Unix epoch; 0 for a core, which then has no ages */
	struct map event_names, event_types, process_types;
};

void session_reader_deinit(struct session_reader *reader);

/* In a core, a backend whose memory is not there has the pid that the server knows it by. */
struct party party_of_backend(const struct backend *backend);
/* Such as "WALWrite", or 0 where the program's code cannot be followed. */
string_id wait_event_name(struct session_reader *reader, const struct backend *backend);
/* The time since one of the server's timestamps, or 0. */
int64_t age_of_timestamp(const struct session_reader *reader, int64_t timestamp);

/* `sample` is that of the backend's thread, or NULL. It may have more of a long statement. */
struct db_session read_session(struct session_reader *reader, const struct backend *backend,
			       const struct sample *sample);
struct db_server read_server(const struct session_reader *reader);
