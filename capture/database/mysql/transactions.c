#include "capture/database/mysql/transactions.h"

#include "base/clock.h"

#define TIME_WORDS 4 /* before the pointer to the session, one of which has the start */
#define MAX_LEARNING_ATTEMPTS 8

/* Where InnoDB's transactions have their state. */
enum { STATE_AREA_START = 0x48, STATE_AREA_END = 0x80, HIGHEST_STATE = 4 };

struct transaction_tail {
	uint64_t times[TIME_WORDS];
	uint64_t owner;
};

static uint64_t find_owner_offset(const struct mysql_server *server, uint64_t transaction,
				  uint64_t session)
{
	uint64_t words[MAX_TRANSACTION_SIZE / 8];

	remote_read(&server->remote, transaction, words, sizeof(words));
	for (size_t i = STATE_AREA_END / 8; i < ARRAY_LEN(words); i++)
		if (words[i] == session)
			return 8 * i;
	return 0;
}

/*
 * A statement that reads no row enlists InnoDB without starting a transaction there, and the time
 * of the last one stays. The state is then 0, and nothing near it is a small number.
 */
static bool has_started(const uint32_t *state_area)
{
	for (size_t i = 0; i < (STATE_AREA_END - STATE_AREA_START) / 4; i++)
		if (state_area[i] && state_area[i] <= HIGHEST_STATE)
			return true;
	return false;
}

/* The start is in seconds or nanoseconds, and MariaDB repeats it in microseconds. */
static int64_t age_of(const struct transaction_tail *tail, int64_t earliest_ns, int64_t now_ns)
{
	static const int64_t units[] = { NS_PER_S, NS_PER_US, 1 };
	int64_t start_ns = 0;

	for (size_t i = 0; i < TIME_WORDS; i++)
		for (size_t unit = 0; unit < ARRAY_LEN(units); unit++) {
			if (tail->times[i] > (uint64_t)(now_ns / units[unit]))
				continue;

			int64_t time_ns = (int64_t)tail->times[i] * units[unit];

			if (time_ns >= earliest_ns &&
			    (!start_ns || (time_ns > start_ns && time_ns - start_ns < NS_PER_S)))
				start_ns = time_ns;
		}
	return start_ns ? MAX(now_ns - start_ns, 1) : 0;
}

static void prove_and_date(struct mysql_server *server, uint64_t *transactions)
{
	size_t count = server->sessions.len, area_len = STATE_AREA_END - STATE_AREA_START;
	uint64_t start_s = server_variable(server, "server_start_time");
	uint64_t *addresses = must_alloc(count + 1, sizeof(*addresses));

	/* MariaDB begins that part on a cache line, which it takes for twice as long on aarch64. */
	size_t area_at =
		STATE_AREA_START +
		(server->is_mariadb && server->program.binary->machine == EM_AARCH64 ? 64 : 0);

	for (size_t i = 0; i < count; i++)
		addresses[i] = transactions[i] ? transactions[i] + area_at : 0;

	uint32_t *areas = server_read_each(server, addresses, count, area_len);

	for (size_t i = 0; i < count; i++)
		addresses[i] = transactions[i] ? transactions[i] + server->transaction_owner_at -
							 offsetof(struct transaction_tail, owner)
					       : 0;

	struct transaction_tail *tails = server_read_each(server, addresses, count, sizeof(*tails));

	for (size_t i = 0; i < count; i++) {
		struct mysql_session *session = &server->sessions.items[i];

		if (!transactions[i] || tails[i].owner != session->address)
			continue;
		session->transaction = transactions[i];
		if (start_s && start_s <= (uint64_t)server->now_ns / NS_PER_S &&
		    session->fields[SESSION_IN_TRANSACTION] &&
		    has_started(areas + i * area_len / 4))
			session->shown.transaction_ns =
				age_of(&tails[i], (int64_t)start_s * NS_PER_S, server->now_ns);
	}
	free(tails);
	free(areas);
	free(addresses);
}

void transactions_find(struct mysql_server *server)
{
	size_t count = server->sessions.len, attempts = 0;
	uint64_t *transactions = must_alloc(count + 1, sizeof(*transactions));

	for (size_t i = 0; i < count; i++) {
		const uint64_t *fields = server->sessions.items[i].fields;

		/* Some statements, such as ALTER TABLE, take locks without enlisting the engine. */
		if (fields[SESSION_ENGINE_IN_STATEMENT] || fields[SESSION_ENGINE_IN_TRANSACTION] ||
		    session_is_active(&server->sessions.items[i]))
			transactions[i] = fields[SESSION_ENGINE_DATA];
	}
	/* MySQL has an object in between, which begins with the transaction's address. */
	if (!server->is_mariadb) {
		uint64_t *objects = transactions;

		transactions = server_read_each(server, objects, count, sizeof(*transactions));
		free(objects);
	}
	for (size_t i = 0; i < count && !server->transaction_owner_at; i++)
		if (transactions[i] && attempts++ < MAX_LEARNING_ATTEMPTS)
			server->transaction_owner_at = find_owner_offset(
				server, transactions[i], server->sessions.items[i].address);
	if (server->transaction_owner_at)
		prove_and_date(server, transactions);
	if (!server->layout.fields[SESSION_ENGINE_DATA].base ||
	    (attempts && !server->transaction_owner_at))
		coverage_add(server, INNODB_LOCKS, "InnoDB's transactions were not found");
	free(transactions);
}
