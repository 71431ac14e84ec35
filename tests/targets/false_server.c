/*
 * Exports what MariaDB does, with a layout of its own. With `wrong-class`, its session is no THD.
 * With `busy`, it runs statements of microseconds, no two alike, that name their functions.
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
	struct string query;
};

const void *class_table[4] __asm__("_ZTV3THD");
static __thread struct session *current;

struct session *current_session(void) __asm__("_current_thd");
unsigned long thd_get_thread_id(const struct session *session);
const struct string *thd_query_string(const struct session *session);

struct session *current_session(void)
{
	return current;
}

unsigned long thd_get_thread_id(const struct session *session)
{
	return session->id;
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

static void run_statements(volatile struct string *query)
{
	static char text[200];

	start_thread("idler", idle, NULL);
	query->len = 0;
	query->text = text;
	for (unsigned long count = 0;; count++) {
		query->len = snprintf(text, sizeof(text), "SELECT %s_%0100lu WHERE a = 'secret'",
				      count % 2 ? "left" : "right", count);
		(count % 2 ? run_left : run_right)();
		query->len = 0;
	}
}

int main(int argc, char **argv)
{
	static char text[] = "SELECT 42; what follows";
	static struct session session = { .id = 7, .query = { text, 9 } };
	bool is_busy = argc > 1 && strcmp(argv[1], "busy") == 0;

	session.vtable = argc > 1 && !is_busy ? (const void *)argv : &class_table[2];
	current = &session;
	target_init();
	announce("ready");
	if (is_busy)
		run_statements(&session.query);
	sleep_forever();
}
