#include "base/descriptors.h"

#include <errno.h>
#include <limits.h>
#include <sys/resource.h>

#define SMALLEST_RESERVE 24
#define LARGEST_RESERVE 256

static int limit;
static bool was_scarce, has_warned;

void descriptors_raise_limit(void)
{
	struct rlimit both;

	if (getrlimit(RLIMIT_NOFILE, &both) == 0) {
		both.rlim_cur = both.rlim_max;
		setrlimit(RLIMIT_NOFILE, &both);
	}
	limit = 0;
}

bool descriptor_is_scarce(int fd, enum descriptor_use use)
{
	struct rlimit both;

	if (!limit)
		limit = getrlimit(RLIMIT_NOFILE, &both) == 0 ? (int)MIN(both.rlim_cur, INT_MAX)
							     : INT_MAX;

	int reserve = MIN(MAX(limit / 8, SMALLEST_RESERVE), LARGEST_RESERVE);

	if (use == DESCRIPTOR_HELPFUL)
		reserve += reserve / 4;
	else if (use == DESCRIPTOR_CONVENIENT)
		reserve = MAX(limit / 2, 2 * reserve);

	bool is_scarce = fd >= 0 && fd >= limit - reserve;

	was_scarce |= is_scarce;
	return is_scarce;
}

void descriptors_report_scarcity(const struct notices *notices)
{
	if (!was_scarce || has_warned || !notices)
		return;
	has_warned = true;
	notice_warn(
		notices,
		"close to the limit of %d open files, so fewer are kept open, which is slower and can cost names and lines; raise ulimit -Hn",
		limit);
}

bool is_shortage(int error)
{
	return error == -EMFILE || error == -ENFILE || error == -ENOMEM;
}
