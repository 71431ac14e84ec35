#include "capture/process/perf_ring.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "unwind/arch.h"

#define WORD sizeof(uint64_t)
#define PC UINT8_MAX

/* The DWARF numbers of the registers in a sample, which come in the order of their bits. */
#if defined(__x86_64__)
#define SAMPLED_REGS                                                                               \
	((REG_BIT(PERF_REG_X86_IP + 1) - 1) |                                                      \
	 (REG_BIT(PERF_REG_X86_R15 + 1) - REG_BIT(PERF_REG_X86_R8)))
static const uint8_t sampled_regs[] = {
	X86_64_RAX, X86_64_RBX, X86_64_RCX, X86_64_RDX, X86_64_RSI, X86_64_RDI,
	X86_64_RBP, X86_64_RSP, PC,	    X86_64_R8,	X86_64_R9,  X86_64_R10,
	X86_64_R11, X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15,
};
#else
#define SAMPLED_REGS ((UINT64_C(1) << (PERF_REG_ARM64_PC + 1)) - 1)
static const uint8_t sampled_regs[] = {
	0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10, 11, 12, 13, 14, 15, 16,
	17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC,
};
#endif

struct perf_event_attr perf_sampling_attr(int64_t period_ns)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.sample_regs_user = SAMPLED_REGS,
		.sample_stack_user = PERF_SAMPLE_SIZE - WORD, /* the kernel shortens it to fit */
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.exclude_hv = true,
	};
}

int perf_open(struct perf_event_attr *attr, pid_t tid, int cpu)
{
	int fd = (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd >= 0)
		return fd;
	if (errno != EACCES || attr->exclude_kernel)
		return -errno;
	attr->exclude_kernel = true;
	return perf_open(attr, tid, cpu);
}

int perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
	size_t page = getpagesize();
	uint8_t *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -errno;
	*ring = (struct perf_ring){ .control = (void *)memory,
				    .data = memory + page,
				    .size = size };
	return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size);
	*ring = (struct perf_ring){ 0 };
}

void perf_ring_sync(struct perf_ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Records are made of whole words, so a word never wraps around. */
static void copy_word(const struct perf_ring *ring, size_t offset, void *word)
{
	memcpy(word, ring->data + ((ring->tail + offset) & (ring->size - 1)), WORD);
}

bool perf_ring_peek(const struct perf_ring *ring, int64_t *time_ns)
{
	struct perf_event_header header;

	if (ring->tail >= ring->head)
		return false;
	copy_word(ring, 0, &header);
	copy_word(ring, header.type == PERF_RECORD_SAMPLE ? 2 * WORD : header.size - WORD, time_ns);
	return true;
}

struct cursor perf_ring_take(struct perf_ring *ring, struct perf_event_header *header,
			     struct buf *scratch)
{
	copy_word(ring, 0, header);

	size_t start = (ring->tail + WORD) & (ring->size - 1);
	size_t len = MAX(header->size, WORD) - WORD, before_end = ring->size - start;

	ring->tail += WORD + len;
	if (len <= before_end)
		return cursor_over(ring->data + start, len);
	buf_clear(scratch);
	buf_add(scratch, ring->data + start, before_end);
	buf_add(scratch, ring->data, len - before_end);
	return cursor_over(scratch->data, len);
}

int perf_read_snapshot(struct cursor *sample, struct snapshot *snap)
{
	uint64_t abi = cursor_uint(sample, WORD);

	if (abi != PERF_SAMPLE_REGS_ABI_64)
		return abi == PERF_SAMPLE_REGS_ABI_32 ? -ENOEXEC : -ENODATA;
	*snap = (struct snapshot){ 0 };
	for (size_t i = 0; i < ARRAY_LEN(sampled_regs); i++) {
		if (sampled_regs[i] == PC)
			snap->regs.pc = cursor_uint(sample, WORD);
		else
			register_set(&snap->regs, sampled_regs[i], cursor_uint(sample, WORD));
	}

	uint64_t room = cursor_uint(sample, WORD);
	const uint8_t *bytes = cursor_take(sample, room);
	/* The copy cannot fault, so it ends at the first page that is not present. */
	uint64_t len = room ? cursor_uint(sample, WORD) : 0;

	snap->copy_count = 1;
	snap->copies[0] = (struct memory_copy){ .addr = snap->regs.values[arch_of_host()->sp],
						.bytes = bytes,
						.len = MIN(len, room) };
	return sample->failed || !snap->regs.pc ? -ENODATA : 0;
}
