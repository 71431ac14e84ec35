/* Exports what MariaDB does, with a layout of its own. With an argument, its session is no THD. */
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

int main(int argc, char **argv)
{
	static char text[] = "SELECT 42; what follows";
	static struct session session = { .id = 7, .query = { text, 9 } };

	session.vtable = argc > 1 ? (const void *)argv : &class_table[2];
	current = &session;
	target_init();
	announce("ready");
	sleep_forever();
}
