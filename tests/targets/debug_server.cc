// A session class shaped like MariaDB's, or with MYSQL like MySQL's. Built without optimization,
// as a debug server is, its getters reveal nothing, and only DWARF tells where the fields are.
#include <sys/time.h>

#include "tests/targets/target.h"

struct Text {
	const char *str;
	size_t length;
};

struct Padding {
	virtual ~Padding() = default;
	char others[200] = {};
};

struct Statement {
	int query_id = 0; // hidden by the session's own
	struct {
		const void *cs;
		Text string;
	} query_string = {};
};

struct THD : Padding, Statement {
	unsigned server_status = 3;
#ifdef MYSQL
	unsigned m_thread_id = 8;
	Text m_query_string = { "SELECT 'mysql'", 14 };
	timeval start_time = {};
#else
	unsigned long thread_id = 7;
	long query_id = 0;
#endif
};

#ifdef MYSQL
#define CURRENT current_thd
thread_local THD *current_thd;

Text thd_query_unsafe(THD *thd)
{
	return thd->m_query_string;
}
#else
#define CURRENT THR_THD
static thread_local THD *THR_THD;
#endif

extern "C" unsigned long thd_get_thread_id(const THD *thd)
{
#ifdef MYSQL
	return thd->m_thread_id;
#else
	return thd->thread_id;
#endif
}

int main()
{
	static THD session;

	session.query_string.string = { "SELECT 'maria'", 14 };
	CURRENT = &session;
	target_init();
	announce("ready");
	sleep_forever();
}
