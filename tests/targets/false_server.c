/*
 * Exports what MariaDB does, with a layout of its own. With `wrong-class`, its session is no THD.
 * With `busy`, it runs statements of microseconds, no two alike, that name their functions. With
 * `slow-to-publish`, it spends milliseconds before and after each, under that statement's id.
 */
#include <stdint.h>

#include "tests/targets/target.h"

struct string {
	const char *text;
	size_t len;
};

struct session {
	const void *vtable;
	char others[300];
	uint32_t id;
	uint64_t query_id;
	struct string query;
};

const void *class_table[4] __asm__("_ZTV3THD");
static __thread struct session *current;

struct session *current_session(void) __asm__("_current_thd");
unsigned long thd_get_thread_id(const struct session *session);
uint64_t thd_query_id(const struct session *session);
const struct string *thd_query_string(const struct session *session);

struct session *current_session(void)
{
	return current;
}

unsigned long thd_get_thread_id(const struct session *session)
{
	return session->id;
}

uint64_t thd_query_id(const struct session *session)
{
	return session->query_id;
}

const struct string *thd_query_string(const struct session *session)
{
	return &session->query;
}

static volatile unsigned work;

static FRAME void run_left(void)
{
	for (int i = 0; i < 10000; i++)
		work++;
}

static FRAME void run_right(void)
{
	for (int i = 0; i < 30000; i++)
		work--;
}

static void *idle(void *unused)
{
	sleep_forever();
	return NULL;
}

static FRAME void linger(int rounds)
{
	for (int i = 0; i < rounds; i++)
		work++;
}

static void run_statements(volatile struct session *session, bool is_slow)
{
	static char text[200];
	volatile struct string *query = &session->query;

	start_thread("idler", idle, NULL);
	query->len = 0;
	query->text = text;
	for (unsigned long count = 0;; count++) {
		session->query_id = count + 1;
		linger(is_slow ? 1500000 : 0);
		query->len = snprintf(text, sizeof(text), "SELECT %s_%0100lu WHERE a = 'secret'",
				      count % 2 ? "left" : "right", count);
		for (int i = 0; i < (is_slow ? 50 : 1); i++)
			(count % 2 ? run_left : run_right)();
		query->len = 0;
		linger(is_slow ? 1500000 : 0);
	}
}

int main(int argc, char **argv)
{
	static char text[] = "SELECT 42; what follows";
	static struct session session = { .id = 7, .query = { text, 9 } };
	bool is_slow = argc > 1 && strcmp(argv[1], "slow-to-publish") == 0;
	bool is_busy = is_slow || (argc > 1 && strcmp(argv[1], "busy") == 0);

	session.vtable = argc > 1 && !is_busy ? (const void *)argv : &class_table[2];
	current = &session;
	target_init();
	announce("ready");
	if (is_busy)
		run_statements(&session, is_slow);
	sleep_forever();
}
