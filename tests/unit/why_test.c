/* The screen of `why`, from made-up facts: which party is the end, and what is advised. */
#include "base/clock.h"
#include "samples/wait.h"
#include "summarize/brief/short_statement.h"
#include "summarize/report/report.h"
#include "summarize/rules/rules.h"
#include "tests/unit/recorder.h"

#define SERVER_PID 7
#define SECONDS(count) ((count)*NS_PER_S)

struct scene {
	struct profile profile;
	struct report_options options;
	struct output out;
	struct report *report;
	struct fact_sink to;
};

static string_id text(struct scene *s, const char *words)
{
	return profile_add_text(&s->profile, words);
}

static struct party connection(uint64_t id)
{
	return (struct party){ .pid = SERVER_PID, .connection_id = id };
}

static int open_scene(void **state)
{
	struct scene *s = must_alloc(1, sizeof(*s));
	struct error err;

	setenv("COLUMNS", "100", 1);
	profile_init(&s->profile);
	s->options.rules = rules_create(&s->profile);
	assert_int_equal(output_open(&s->out, "/dev/null", OUTPUT_REPLACE, COMPRESSION_NONE, &err),
			 0);
	s->report = report_format_named("why")->create(&s->profile, &s->options, &s->out);
	s->to = (struct fact_sink){ .profile = &s->profile, .sink = s->report->sink };
	emit_db_server(&s->to, &(struct db_server){ .pid = SERVER_PID,
						    .name = text(s, "mariadbd"),
						    .version = text(s, "10.11.19") });
	emit_coverage(&s->to, &(struct coverage){ .subject = text(s, "metadata locks") });
	*state = s;
	return 0;
}

static int close_scene(void **state)
{
	struct scene *s = *state;

	s->report->destroy(s->report);
	output_abandon(&s->out);
	rules_destroy(s->options.rules);
	profile_deinit(&s->profile);
	free(s);
	return 0;
}

static const char *screen_of(struct scene *s)
{
	struct error err;

	assert_int_equal(s->report->finish(s->report, &err), 0);
	return buf_text(&s->out.buf);
}

/* An idle one, in a transaction, if `statement` is empty. */
static void add_session(struct scene *s, uint64_t id, const char *statement, int64_t age_ns)
{
	AUTO_FREE char *release = must_format("KILL %d", (int)id);
	AUTO_FREE char *cancel = must_format("KILL QUERY %d", (int)id);
	const struct db_session session = {
		.party = connection(id),
		.flags = *statement ? DB_SESSION_ACTIVE : DB_SESSION_IN_TRANSACTION,
		.user = text(s, "app"),
		.host = text(s, "10.0.3.7"),
		.statement = text(s, statement),
		.statement_ns = *statement ? age_ns : 0,
		.idle_ns = *statement ? 0 : age_ns,
		.release = text(s, release),
		.cancel = text(s, cancel),
	};

	emit_db_session(&s->to, &session);
}

/* The blocker is unknown if `blocker_id` is 0. */
static void add_wait(struct scene *s, uint64_t id, const char *mode, uint64_t blocker_id,
		     enum blocker_role role)
{
	const struct blocker blocker = { .party = connection(blocker_id),
					 .role = role,
					 .mode = text(s, role == BLOCKER_HOLDS ? "shared"
									       : "exclusive") };
	const struct wait wait = { .waiter = connection(id),
				   .kind = text(s, "metadata lock"),
				   .object = text(s, "shop.orders"),
				   .mode = text(s, mode),
				   .blockers = &blocker,
				   .blocker_count = blocker_id != 0 };

	emit_wait(&s->to, &wait, NULL);
}

static void add_queue_behind_alter(struct scene *s)
{
	add_session(s, 19, "", SECONDS(41));
	add_session(s, 24, "ALTER TABLE shop.orders ADD c INT", SECONDS(38));
	add_wait(s, 24, "exclusive", 19, BLOCKER_HOLDS);
	for (uint64_t id = 100; id < 130; id++) {
		add_session(s, id, "SELECT c FROM shop.orders WHERE id = ?", SECONDS(37));
		add_wait(s, id, "shared", 24, BLOCKER_QUEUED);
	}
	for (uint64_t id = 1; id <= 14; id++)
		add_session(s, id, "", SECONDS(90));
}

static void assert_lacks(const char *screen, const char *part)
{
	if (strstr(screen, part))
		fail_msg("\"%s\" is in \"%s\"", part, screen);
}

static void a_queue_behind_an_alter_leads_to_the_idle_holder(void **state)
{
	add_queue_behind_alter(*state);
	assert_string_equal(
		screen_of(*state),
		"mariadbd 10.11.19: 31 of 46 connections wait, all behind connection 19.\n"
		"\n"
		"connection 19  app@10.0.3.7  idle for 41 s, in a transaction\n"
		"  holds a shared metadata lock on shop.orders\n"
		"  └ connection 24  38 s  ALTER TABLE shop.orders ADD c INT  (wants it exclusively)\n"
		"     └ 30 connections  37 s  SELECT c FROM shop.orders WHERE id = ?\n"
		"\n"
		"To release them: KILL 19, which rolls its transaction back. Or give up: KILL QUERY 24.\n"
		"14 other open transactions block nobody.\n");
}

static void a_statement_to_run_is_neither_wrapped_nor_changed(void **state)
{
	struct scene *s = *state;
	AUTO_FREE char *release = must_format("XA ROLLBACK 'two  blanks', '%0100d'", 0);

	emit_db_session(&s->to, &(struct db_session){ .party = connection(19),
						      .release = text(s, release) });
	add_wait(s, 24, "exclusive", 19, BLOCKER_HOLDS);
	assert_contains(screen_of(s), release);
}

static void nobody_is_cleared_while_some_locks_are_unread(void **state)
{
	struct scene *s = *state;

	add_queue_behind_alter(s);
	emit_coverage(&s->to, &(struct coverage){ .subject = text(s, "row locks"),
						  .why_not = text(s, "too old") });

	const char *screen = screen_of(s);

	assert_contains(screen, "Not looked at: row locks; too old.");
	assert_lacks(screen, "nobody");
}

static void a_cause_at_the_end_takes_the_place_of_its_kill(void **state)
{
	struct scene *s = *state;

	add_queue_behind_alter(s);
	emit_cause(&s->to, &(struct cause){ .party = connection(19),
					    .name = text(s, "semi-sync"),
					    .text = text(s, "No replica answers.") });

	const char *screen = screen_of(s);

	assert_contains(screen, "for one cause: semi-sync");
	assert_contains(screen, "No replica answers.");
	assert_lacks(screen, "KILL");
}

static void a_guess_is_marked_and_never_killed(void **state)
{
	add_session(*state, 19, "", SECONDS(41));
	add_session(*state, 24, "DROP TABLE t", SECONDS(38));
	add_wait(*state, 24, "exclusive", 19, BLOCKER_GUESSED);

	const char *screen = screen_of(*state);

	assert_contains(screen, "its blocker is unknown");
	assert_contains(screen, "only a guess: connection 19");
	assert_lacks(screen, "KILL");
}

static void a_request_that_no_longer_queues_blocks_nobody(void **state)
{
	add_session(*state, 19, "", SECONDS(41));
	add_session(*state, 24, "DROP TABLE t", SECONDS(38));
	add_wait(*state, 24, "exclusive", 19, BLOCKER_QUEUED);
	assert_lacks(screen_of(*state), "connection 19");
}

static void a_commits_leader_is_not_to_be_killed(void **state)
{
	add_session(*state, 19, "COMMIT", SECONDS(41));
	add_session(*state, 24, "COMMIT", SECONDS(38));
	add_wait(*state, 24, "", 19, BLOCKER_SERVES);

	const char *screen = screen_of(*state);

	assert_contains(screen, "behind connection 19");
	assert_lacks(screen, "KILL");
}

static void a_cycle_of_sessions_is_no_proved_deadlock(void **state)
{
	add_session(*state, 19, "DROP TABLE a", SECONDS(41));
	add_session(*state, 24, "DROP TABLE b", SECONDS(38));
	add_wait(*state, 24, "exclusive", 19, BLOCKER_HOLDS);
	add_wait(*state, 19, "exclusive", 24, BLOCKER_HOLDS);
	assert_contains(screen_of(*state), "not a proved deadlock");
}

static void young_waits_are_called_so(void **state)
{
	add_session(*state, 19, "", SECONDS(41));
	add_session(*state, 24, "DROP TABLE t", 3 * NS_PER_MS);
	add_wait(*state, 24, "exclusive", 19, BLOCKER_HOLDS);
	assert_contains(screen_of(*state), "No wait is older than 3 ms.");
}

static void a_long_statement_is_cut_in_its_select_list(void **state)
{
	static const char *const cases[][2] = {
		{ "SELECT a, b FROM t", "SELECT a, b FROM t" },
		{ "SELECT first, second, third, fourth FROM orders",
		  "SELECT first, ... FROM orders" },
		{ "select (select x from y), `a from b`, valid_from from t",
		  "select (select x ... from t" },
		{ "UPDATE orders SET first = ?, second = ?",
		  "UPDATE orders SET first = ?, second = ?" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		CLEANUP(buf_deinit) struct buf out = { 0 };

		add_short_statement(&out, slice_of(cases[i][0]), 30);
		assert_string_equal(buf_text(&out), cases[i][1]);
	}
}

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, open_scene, close_scene)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_queue_behind_an_alter_leads_to_the_idle_holder),
		SCENE_TEST(a_statement_to_run_is_neither_wrapped_nor_changed),
		SCENE_TEST(nobody_is_cleared_while_some_locks_are_unread),
		SCENE_TEST(a_cause_at_the_end_takes_the_place_of_its_kill),
		SCENE_TEST(a_guess_is_marked_and_never_killed),
		SCENE_TEST(a_request_that_no_longer_queues_blocks_nobody),
		SCENE_TEST(a_commits_leader_is_not_to_be_killed),
		SCENE_TEST(a_cycle_of_sessions_is_no_proved_deadlock),
		SCENE_TEST(young_waits_are_called_so),
		cmocka_unit_test(a_long_statement_is_cut_in_its_select_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
