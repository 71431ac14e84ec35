#include "capture/database/thread_pointer.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "capture/database/remote.h"

#define MAX_DESCRIPTOR_WORDS 256

static uint64_t robust_list_of(pid_t tid)
{
	uint64_t head = 0;
	size_t len;

	return syscall(SYS_get_robust_list, tid, &head, &len) == 0 ? head : 0;
}

/* The descriptor begins at the thread pointer, and its first and third words point at itself. */
uint64_t thread_pointer_distance(pid_t tid)
{
	uint64_t head = robust_list_of(tid), words[MAX_DESCRIPTOR_WORDS];
	size_t count = MAX_DESCRIPTOR_WORDS;
	struct remote remote = { .tid = tid };

	/* What lies before the descriptor need not be mapped. */
	while (head && count &&
	       remote_read(&remote, head - 8 * count, words, 8 * count) != 8 * count)
		count -= 4;
	for (size_t back = 3; head && back <= count; back++) {
		uint64_t addr = head - 8 * back;

		if (words[count - back] == addr && words[count - back + 2] == addr)
			return 8 * back;
	}
	return 0;
}

uint64_t thread_pointer_of(pid_t tid, uint64_t distance)
{
	uint64_t head = robust_list_of(tid);

	return head ? head - distance : 0;
}
