#include "capture/database/thread_pointer.h"

#include <sys/syscall.h>
#include <unistd.h>

#define MAX_DESCRIPTOR_WORDS 256

uint64_t robust_list_of(pid_t tid)
{
	uint64_t head = 0;
	size_t len;

	return syscall(SYS_get_robust_list, tid, &head, &len) == 0 ? head : 0;
}

/* The descriptor begins at the thread pointer, and its first and third words point at itself. */
static uint64_t distance_on_x86_64(const struct remote *remote, uint64_t head)
{
	uint64_t words[MAX_DESCRIPTOR_WORDS];
	size_t count = MAX_DESCRIPTOR_WORDS;

	/* What lies before the descriptor need not be mapped. */
	while (count && remote_read(remote, head - 8 * count, words, 8 * count) != 8 * count)
		count -= 4;
	for (size_t back = 3; back <= count; back++) {
		uint64_t addr = head - 8 * back;

		if (words[count - back] == addr && words[count - back + 2] == addr)
			return 8 * back;
	}
	return 0;
}

/*
 * The descriptor ends at the thread pointer. The word there points to the table of the thread's
 * blocks of variables, of which the first is the program's own, just above the thread pointer.
 */
static uint64_t distance_on_aarch64(const struct remote *remote, uint64_t head)
{
	enum { TABLE_ENTRY_SIZE = 16, CONTROL_BLOCK_SIZE = 16, MAX_ALIGNMENT = 256 };
	uint64_t words[MAX_DESCRIPTOR_WORDS];

	remote_read(remote, head, words, sizeof(words));
	for (size_t i = 1; i < MAX_DESCRIPTOR_WORDS; i++) {
		uint64_t addr = head + 8 * i;
		uint64_t gap =
			words[i] ? remote_number(remote, words[i] + TABLE_ENTRY_SIZE, 8) - addr : 0;

		if (gap >= CONTROL_BLOCK_SIZE && gap <= MAX_ALIGNMENT && !(gap & (gap - 1)))
			return head - addr;
	}
	return 0;
}

uint64_t thread_pointer_distance(pid_t tid)
{
	struct remote remote = { .tid = tid };
	uint64_t head = robust_list_of(tid);

	if (!head)
		return 0;
	return arch_of_host() == &arch_aarch64 ? distance_on_aarch64(&remote, head)
					       : distance_on_x86_64(&remote, head);
}

uint64_t thread_pointer_of(pid_t tid, uint64_t distance)
{
	uint64_t head = robust_list_of(tid);

	return head ? head - distance : 0;
}

/* The descriptor holds the first keys' values, and right after them a pointer to them. */
int64_t thread_specific_slot(const struct remote *remote, uint64_t thread_pointer, uint64_t key)
{
	enum { FIRST_KEYS = 32, KEY_SIZE = 16, VALUE_AT = 8 };
	uint64_t words[MAX_DESCRIPTOR_WORDS];

	/* It lies above the thread pointer on x86-64, and below it on aarch64. */
	for (int64_t start = 0; key < FIRST_KEYS && start >= -(int64_t)sizeof(words);
	     start -= (int64_t)sizeof(words)) {
		remote_read(remote, thread_pointer + start, words, sizeof(words));
		for (int64_t i = 0; i < MAX_DESCRIPTOR_WORDS; i++) {
			int64_t values = start + 8 * i - (int64_t)FIRST_KEYS * KEY_SIZE;

			if (words[i] == thread_pointer + values)
				return values + (int64_t)key * KEY_SIZE + VALUE_AT;
		}
	}
	return 0;
}
