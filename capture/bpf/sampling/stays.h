/*
 * Turns the growth of a thread's account back into switches. The last two stays are told as they
 * were. Any before them lie within about a period, and are told as one stay of each kind.
 */
#pragma once

#include "capture/bpf/sampling/records.h"
#include "capture/record/news_stream.h"

/*
 * Tells what lies between `known`, which may be zeroed, and `account`, and updates `known`.
 * `thread` has the ids for the news. An account that is torn, or no newer, changes nothing.
 */
void stays_tell(struct stay_account *known, const struct stay_account *account,
		const struct news *thread, const struct news_reader *reader);
