#include "unwind/file_mapping.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/vec.h"

struct file_mapping {
	char *start;
	size_t size;
};

static VEC(struct file_mapping) mappings;
static struct sigaction earlier_action;
static size_t page_size;

static void on_bus_error(int number, siginfo_t *fault, void *context)
{
	VEC_FOR_EACH (m, &mappings) {
		size_t offset = (uintptr_t)fault->si_addr - (uintptr_t)m->start;

		if (fault->si_code == BUS_ADRERR && offset < m->size) {
			offset -= offset % page_size;
			if (mmap(m->start + offset, m->size - offset, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1,
				 0) != MAP_FAILED)
				return;
		}
	}
	sigaction(SIGBUS, &earlier_action, NULL);
	raise(SIGBUS);
}

void *file_map(int fd, size_t size)
{
	struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);

	if (start == MAP_FAILED)
		return NULL;
	page_size = sysconf(_SC_PAGESIZE);
	if (!mappings.len)
		sigaction(SIGBUS, &action, &earlier_action);
	VEC_PUSH(&mappings, { .start = start, .size = size });
	return start;
}

void file_unmap(const void *bytes)
{
	VEC_FOR_EACH (m, &mappings) {
		if (m->start == bytes) {
			munmap(m->start, m->size);
			*m = mappings.items[--mappings.len];
			break;
		}
	}
	if (!mappings.len)
		sigaction(SIGBUS, &earlier_action, NULL);
}
