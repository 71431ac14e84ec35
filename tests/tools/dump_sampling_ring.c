/*
 * usage: dump_sampling_ring PID FILE
 *
 * Copies into the file all that the kernel has written to the BPF ring of that recorder, read or
 * not, and prints the kind and the pid of each record. The ring must not have wrapped around.
 */
#include <sys/mman.h>

#include "capture/bpf/sampling/records.h"
#include "tests/tools/bpf_map_of.h"

int main(int argc, char **argv)
{
	struct bpf_map_info info;
	size_t page = getpagesize();

	if (argc != 3)
		return 2;

	int map = bpf_map_of(argv[1], "ring", &info);
	const char *pages =
		mmap(NULL, page + info.max_entries, PROT_READ, MAP_SHARED, map, (off_t)page);
	size_t end = pages == MAP_FAILED ? SIZE_MAX : *(const uint64_t *)pages;
	const char *data = pages + page;

	if (end > info.max_entries)
		return 1;
	for (size_t at = 0; at < end;) {
		const struct sampling_head *head = (const void *)(data + at + BPF_RINGBUF_HDR_SZ);
		uint32_t len = *(const uint32_t *)(data + at);

		if (len & BPF_RINGBUF_BUSY_BIT)
			break;
		printf("%u %u\n", head->kind, head->pid);
		at += BPF_RINGBUF_HDR_SZ + (len + 7) / 8 * 8;
	}

	FILE *file = fopen(argv[2], "we");

	return !file || fwrite(data, 1, info.max_entries, file) != info.max_entries || fclose(file);
}
