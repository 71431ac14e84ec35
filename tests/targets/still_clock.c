/*
 * For LD_PRELOAD. While the file ./clock exists, the monotonic clock stands at its time of
 * modification, so a test can reach a time limit exactly and without waiting.
 */
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t id, struct timespec *tp)
{
	int usual_errno = errno;
	struct stat status;

	if (id == CLOCK_MONOTONIC && stat("clock", &status) == 0) {
		*tp = status.st_mtim;
		return 0;
	}
	errno = usual_errno;
	return (int)syscall(SYS_clock_gettime, id, tp);
}
