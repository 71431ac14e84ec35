/* Sleeps of about the same length stand in for each other. BPF code includes this too. */
#pragma once

/* Sleeps of under 64 us, 256 us, 1 ms ... */
#define SLEEP_CLASSES 7
#define SHORTEST_SLEEP_CLASS_NS 64000

static inline unsigned rank_of_sleep(long long ns)
{
	unsigned rank = 0;

	for (; rank < SLEEP_CLASSES - 1 && ns >= SHORTEST_SLEEP_CLASS_NS; ns >>= 2)
		rank++;
	return rank;
}
