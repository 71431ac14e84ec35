/* Keeps accounts as the kernel's side does, and checks the switches that are told from them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "capture/bpf/sampling/stays.h"

/* Adds up the stays that it is told of. */
struct listener {
	struct news last;
	uint64_t total_ns[STAY_TOTALS];
	size_t count;
};

static void hear(void *context, const struct news *news)
{
	struct listener *listener = context;
	const struct news *last = &listener->last;
	int64_t length_ns = news->time_ns - last->time_ns;
	size_t total = last->kind == NEWS_SWITCH_IN ? STAY_ON_CPU : STAY_PREEMPTED;

	assert_true(length_ns >= 0);
	if (last->kind == NEWS_FELL_ASLEEP)
		total = STAY_ASLEEP + (last->sleep_rank_plus_one ? last->sleep_rank_plus_one - 1U
								 : rank_of_sleep(length_ns));
	if (listener->count++)
		listener->total_ns[total] += length_ns;
	listener->last = *news;
}

static void tell(struct listener *listener, struct stay_account *known,
		 const struct stay_account *account, int64_t end_ns)
{
	stays_tell(known, account, &(struct news){ 0 },
		   &(struct news_reader){ .end_ns = end_ns, .handle = hear, .context = listener });
}

static void switch_after(struct stay_account *account, uint64_t length_ns, enum stay_kind next)
{
	uint64_t kind = STAY_KIND(account->stay);

	account->total_ns[kind + (kind == STAY_ASLEEP ? rank_of_sleep((int64_t)length_ns) : 0)] +=
		length_ns;
	account->previous_stay = account->stay;
	account->stay = STAY(STAY_START_NS(account->stay) + length_ns, next);
}

static struct stay_account new_account(void)
{
	return (struct stay_account){ .stay = STAY(NS_PER_S, STAY_ON_CPU), .opened_ns = NS_PER_S };
}

static void every_total_holds_however_rarely_the_account_is_sent(void **state)
{
	for (unsigned seed = 1; seed <= 200; seed++) {
		struct stay_account account = new_account(), known = { 0 };
		struct listener listener = { 0 };
		unsigned random = seed;

		tell(&listener, &known, &account, INT64_MAX);
		for (int i = 0; i < 500; i++) {
			bool is_on_cpu = STAY_KIND(account.stay) == STAY_ON_CPU;

			switch_after(&account, 1000ULL << rand_r(&random) % 20,
				     is_on_cpu ? 1 + rand_r(&random) % 2 : STAY_ON_CPU);
			if (rand_r(&random) % seed == 0 || i == 499)
				tell(&listener, &known, &account, INT64_MAX);
		}
		assert_memory_equal(listener.total_ns, account.total_ns, sizeof(account.total_ns));
		assert_int_equal(listener.last.time_ns, STAY_START_NS(account.stay));
	}
}

static void a_torn_or_old_account_and_time_after_the_end_are_left_out(void **state)
{
	struct stay_account account = new_account(), known = { 0 }, old = account;
	struct listener listener = { 0 };

	tell(&listener, &known, &account, INT64_MAX);
	switch_after(&account, NS_PER_MS, STAY_ASLEEP);

	struct stay_account torn = account;

	torn.total_ns[STAY_ASLEEP] += NS_PER_US;
	tell(&listener, &known, &torn, INT64_MAX);
	assert_int_equal(listener.count, 1);

	switch_after(&account, NS_PER_S, STAY_ON_CPU);
	tell(&listener, &known, &account, 2 * NS_PER_S);
	tell(&listener, &known, &old, INT64_MAX);
	assert_int_equal(listener.last.kind, NEWS_FELL_ASLEEP);
	assert_int_equal(listener.last.time_ns, NS_PER_S + NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_total_holds_however_rarely_the_account_is_sent),
		cmocka_unit_test(a_torn_or_old_account_and_time_after_the_end_are_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
