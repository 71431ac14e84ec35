/* The kind of wait that a state, a system call and a stack add up to. */
#include "summarize/activity.h"
#include "tests/unit/recorder.h"

static const char *kind_in_event(const char *event, enum thread_state state, const char *call,
				 const char *names)
{
	struct profile p;
	struct error err;
	frame_id frames[8];
	uint32_t depth = 0;

	profile_init(&p);
	for (struct slice rest = slice_of(names); rest.len;)
		frames[depth++] = profile_add_frame(
			&p,
			&(struct frame){ .name = profile_add_string(&p, slice_take_word(&rest)) });

	struct rules *rules = rules_create(&p);
	struct sample sample = { .state = state,
				 .syscall = profile_add_text(&p, call),
				 .wait_event = profile_add_text(&p, event),
				 .stack = profile_add_stack(&p, &(struct stack){ frames, depth }) };

	assert_int_equal(rules_add_text(rules, "test", slice_of("blocked take_turn"), &err), 0);

	enum activity activity = sample_activity(&p, rules, &sample);

	rules_destroy(rules);
	profile_deinit(&p);
	return activity_name(activity);
}

static const char *kind_of(enum thread_state state, const char *call, const char *names)
{
	return kind_in_event("", state, call, names);
}

static void the_state_tells_cpu_queue_and_disk(void **state)
{
	assert_string_equal(kind_of(STATE_RUNNING, "", "pthread_mutex_lock work"), "cpu");
	assert_string_equal(kind_of(STATE_RUNNABLE, "", "work"), "queued");
	assert_string_equal(kind_of(STATE_DISK, "pread64", "pread work"), "disk");
	assert_string_equal(kind_of(STATE_STOPPED, "", "work"), "other");
}

static void a_sleeper_is_told_by_its_stack_and_call(void **state)
{
	static const char *const cases[][3] = {
		{ "lock", "futex", "pthread_mutex_lock work" },
		{ "lock", "futex",
		  "pthread_cond_timedwait MDL_wait::timed_wait MDL_context::acquire_lock" },
		{ "lock", "epoll_wait", "epoll_wait WaitEventSetWait WaitLatch ProcSleep" },
		{ "lock", "futex", "pthread_cond_wait take_turn" },
		{ "lock", "flock", "flock work" },
		{ "disk", "fsync", "fsync work" },
		{ "other", "futex", "pthread_cond_wait work take_turn" },
		{ "idle", "futex", "pthread_cond_wait Thread_cache::park" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_string_equal(kind_of(STATE_SLEEPING, cases[i][1], cases[i][2]), cases[i][0]);
}

static void a_nameless_sleeper_is_told_by_its_wait_event(void **state)
{
	static const char *const cases[][2] = {
		{ "lock", "Lock:transactionid" },
		{ "lock", "LWLock:WALWrite" },
		{ "lock", "Waiting for table metadata lock" },
		{ "lock", "User lock" },
		{ "disk", "IO:AioIoCompletion" },
		{ "other", "Timeout:PgSleep" },
		{ "other", "User sleep" },
		{ "other", "Waiting for semi-sync ACK from slave" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_string_equal(kind_in_event(cases[i][1], STATE_SLEEPING, "futex", "work"),
				    cases[i][0]);
	assert_string_equal(kind_in_event("IO:DataFileRead", STATE_RUNNING, "", "work"), "cpu");
}

static void a_dump_without_states_is_told_by_its_stack(void **state)
{
	assert_string_equal(kind_of(STATE_UNKNOWN, "", "pthread_mutex_lock work"), "lock");
	assert_string_equal(kind_of(STATE_UNKNOWN, "", "work"), "cpu");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_state_tells_cpu_queue_and_disk),
		cmocka_unit_test(a_sleeper_is_told_by_its_stack_and_call),
		cmocka_unit_test(a_nameless_sleeper_is_told_by_its_wait_event),
		cmocka_unit_test(a_dump_without_states_is_told_by_its_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
