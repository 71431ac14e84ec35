/* Waits, sessions and causes come back from a saved file as they were emitted. */
#include "samples/wait.h"

#include <fcntl.h>

#include "samples/pmp/writer.h"
#include "samples/saved_queries.h"
#include "tests/unit/recorder.h"

struct saved {
	struct profile profile;
	struct sink sink;
	VEC(struct fact) facts;
};

static void ignore_sample(struct sink *sink, const struct sample *sample)
{
}

static void keep_fact(struct sink *sink, const struct event *event)
{
	struct saved *saved = CONTAINER_OF(sink, struct saved, sink);

	VEC_PUSH(&saved->facts, fact_of_event(&saved->profile, event));
}

static void emit_scene(const struct fact_sink *to)
{
	struct profile *p = to->profile;
	const struct blocker blockers[] = {
		{ .party = { .pid = 7, .connection_id = UINT64_C(1) << 40 } },
		{ .party = { .pid = 7, .xid = profile_add_text(p, "'a'") },
		  .role = BLOCKER_QUEUED },
	};
	const struct wait wait = { .waiter = { .pid = 7, .tid = 9, .connection_id = 24 },
				   .kind = profile_add_text(p, "row lock"),
				   .object = profile_add_text(p, "shop.orders"),
				   .waited_ns = 5,
				   .blockers = blockers,
				   .blocker_count = ARRAY_LEN(blockers) };
	const struct db_session session = {
		.party = wait.waiter,
		.statement = profile_add_text(p, "SELECT 'secret'"),
		.last_statement = profile_add_text(p, "DO 42"),
		.release = profile_add_text(p, "KILL 24"),
		.transaction_ns = INT64_MAX,
	};

	emit_wait(to, &wait, NULL);
	emit_db_session(to, &session);
	sink_end_snapshot(to->sink, to->time_ns);
}

static void save_scene(const char *path)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct output out;
	struct error err;

	profile_init(&profile);
	assert_int_equal(output_open(&out, path, OUTPUT_REPLACE, COMPRESSION_NONE, &err), 0);

	struct pmp_writer *writer = pmp_writer_create(&profile, &out);

	emit_scene(&(struct fact_sink){
		.profile = &profile, .sink = pmp_writer_sink(writer), .time_ns = 1000 });
	pmp_writer_destroy(writer);
	assert_int_equal(output_close(&out, &err), 0);
}

static void facts_are_saved_and_their_statements_masked(void **state)
{
	char path[] = "/tmp/stackpmp-wait-XXXXXX";
	struct saved saved = { .sink = { .add = ignore_sample, .add_event = keep_fact } };
	struct profile *p = &saved.profile;
	struct saved_queries masking;
	struct error err;

	close(mkstemp(path));
	save_scene(path);
	profile_init(p);
	saved_queries_init(&masking, p, QUERIES_MASKED, &saved.sink);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct import import = { .profile = p, .sink = &masking.sink };

	unlink(path);
	assert_int_equal(import_fd(&import, fd, path, &err), 0);
	assert_int_equal(saved.facts.len, 4);

	const struct fact *facts = saved.facts.items;

	assert_int_equal(facts[0].type, FACT_WAIT);
	assert_int_equal(facts[0].wait.waiter.connection_id, 24);
	assert_int_equal(facts[0].wait.waited_ns, 5);
	assert_string_equal(profile_text(p, facts[0].wait.object), "shop.orders");
	assert_int_equal(facts[1].blocking.waiter.tid, 9);
	assert_int_equal(facts[1].blocking.blocker.party.connection_id, UINT64_C(1) << 40);
	assert_int_equal(facts[2].blocking.blocker.role, BLOCKER_QUEUED);
	assert_string_equal(profile_text(p, facts[2].blocking.blocker.party.xid), "'a'");
	assert_int_equal(facts[3].session.transaction_ns, INT64_MAX);
	assert_string_equal(profile_text(p, facts[3].session.statement), "SELECT ?");
	assert_string_equal(profile_text(p, facts[3].session.last_statement), "DO ?");
	assert_string_equal(profile_text(p, facts[3].session.release), "KILL 24");
	saved_queries_deinit(&masking);
	VEC_FREE(&saved.facts);
	profile_deinit(p);
}

static void a_number_does_not_pass_for_a_text(void **state)
{
	CLEANUP(profile_deinit) struct profile p;

	profile_init(&p);

	const struct event_field field = { .name = profile_add_text(&p, "user"), .value = 99999 };
	const struct event event = { .kind = EVENT_FACT,
				     .category = profile_add_text(&p, "session"),
				     .fields = &field,
				     .field_count = 1 };
	struct fact fact = fact_of_event(&p, &event);

	assert_int_equal(fact.type, FACT_DB_SESSION);
	assert_int_equal(fact.session.user, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(facts_are_saved_and_their_statements_masked),
		cmocka_unit_test(a_number_does_not_pass_for_a_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
