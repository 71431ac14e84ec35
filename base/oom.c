#include "base/oom.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/output.h"

#define SCORE_PATH "/proc/self/oom_score_adj"
#define FIRST_CHOICE "1000"

static char earlier[16];
static ssize_t earlier_len;

void oom_volunteer(void)
{
	AUTO_CLOSE int fd = open(SCORE_PATH, O_RDWR | O_CLOEXEC);

	/* Without /proc there is no live target to protect either. */
	if (fd < 0 || earlier_len > 0)
		return;
	earlier_len = read(fd, earlier, sizeof(earlier));
	write_fully(fd, FIRST_CHOICE, sizeof(FIRST_CHOICE) - 1);
}

void oom_restore(void)
{
	AUTO_CLOSE int fd = open(SCORE_PATH, O_WRONLY | O_CLOEXEC);

	if (fd >= 0 && earlier_len > 0)
		write_fully(fd, earlier, earlier_len);
}
