#include "capture/bpf/sampling/stays.h"

struct teller {
	struct news news;
	const struct news_reader *reader;
};

static size_t total_of_stay(uint64_t stay, uint64_t length_ns)
{
	return STAY_KIND(stay) +
	       (STAY_KIND(stay) == STAY_ASLEEP ? rank_of_sleep((int64_t)length_ns) : 0);
}

static void tell(struct teller *teller, uint64_t stay, uint8_t sleep_rank_plus_one)
{
	static const enum news_kind kinds[] = { [STAY_ON_CPU] = NEWS_SWITCH_IN,
						[STAY_PREEMPTED] = NEWS_PREEMPTED,
						[STAY_ASLEEP] = NEWS_FELL_ASLEEP };

	teller->news.kind = kinds[STAY_KIND(stay)];
	teller->news.time_ns = (int64_t)STAY_START_NS(stay);
	teller->news.sleep_rank_plus_one = sleep_rank_plus_one;
	if (teller->news.time_ns <= teller->reader->end_ns)
		teller->reader->handle(teller->reader->context, &teller->news);
}

static bool is_whole(const struct stay_account *account)
{
	uint64_t end_ns = account->opened_ns;

	for (size_t i = 0; i < STAY_TOTALS; i++)
		end_ns += account->total_ns[i];
	return account->stay && end_ns == STAY_START_NS(account->stay);
}

/* The time on a CPU comes last, next to the sample that may have brought the account. */
static void tell_sums(struct teller *teller, uint64_t start_ns, const uint64_t *grown_ns)
{
	for (size_t total = STAY_TOTALS; total-- > 0;) {
		if (!grown_ns[total])
			continue;
		tell(teller, STAY(start_ns, MIN(total, STAY_ASLEEP)),
		     total < STAY_ASLEEP ? 0 : total - STAY_ASLEEP + 1);
		start_ns += grown_ns[total];
	}
}

static void tell_growth(struct teller *teller, const struct stay_account *known,
			const struct stay_account *account)
{
	uint64_t previous = account->previous_stay, grown_ns[STAY_TOTALS];
	uint64_t previous_ns = STAY_START_NS(account->stay) - STAY_START_NS(previous);
	size_t previous_total = total_of_stay(previous, previous_ns);

	for (size_t i = 0; i < STAY_TOTALS; i++)
		grown_ns[i] = account->total_ns[i] - known->total_ns[i];

	/* The sum of the totals does not vouch for this word. */
	bool has_previous = previous_ns && previous_ns <= grown_ns[previous_total];

	if (has_previous)
		grown_ns[previous_total] -= previous_ns;
	tell_sums(teller, STAY_START_NS(known->stay), grown_ns);
	if (has_previous && previous != known->stay)
		tell(teller, previous, 0);
}

void stays_tell(struct stay_account *known, const struct stay_account *account,
		const struct news *thread, const struct news_reader *reader)
{
	struct teller teller = { .news = *thread, .reader = reader };

	if (account->stay <= known->stay || !is_whole(account))
		return;
	if (account->opened_ns == known->opened_ns)
		tell_growth(&teller, known, account);
	tell(&teller, account->stay, 0);
	*known = *account;
}
