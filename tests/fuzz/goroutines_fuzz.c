/*
 * Go's goroutines, queues of waiters and switches of stack. The input is the process's memory,
 * which repeats, with the list of goroutines at 0.
 */
#include "tests/fuzz/fuzz.h"
#include "unwind/runtimes/go/goroutines.h"

#define MEMORY_SIZE (64 * KIB)

static struct slice memory;

static size_t read_memory(struct space *space, uint64_t addr, void *bytes, size_t len)
{
	len = addr < MEMORY_SIZE && memory.len ? MIN(len, MEMORY_SIZE - addr) : 0;
	for (size_t i = 0; i < len; i++)
		((char *)bytes)[i] = memory.ptr[(addr + i) % memory.len];
	return len;
}

static __u64 read_word(const void *space, __u64 addr)
{
	return go_word((struct space *)space, addr);
}

/* Its text is the reasons for which goroutines wait. */
static struct binary *make_binary(void)
{
	static const struct image {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
		char text[24];
	} image = {
		.header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    .e_machine = EM_X86_64,
			    .e_phoff = offsetof(struct image, segment),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 1 },
		.segment = { .p_type = PT_LOAD,
			     .p_offset = offsetof(struct image, text),
			     .p_filesz = sizeof(image.text) },
		.text = "sync.chan send",
	};
	struct binary *binary;
	struct error err;

	FUZZ_CHECK(binary_open_image(memcpy(must_alloc(1, sizeof(image)), &image, sizeof(image)),
				     sizeof(image), "go", -1, &binary, &err) == 0);
	return binary;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct go_runtime go = { .offsets = {
						.g = { .stack_high = 8,
						       .thread = 16,
						       .saved_sp = 24,
						       .saved_pc = 32,
						       .status = 40,
						       .wait_reason = 44,
						       .run_count = 45,
						       .waiter = 48 },
						.m = { .goroutine = 8, .next = 16, .clock_sp = 24 },
						.sudog = { .left = 8,
							   .right = 16,
							   .next = 24,
							   .element = 32,
							   .channel = 40 } } };
	struct space space = { .read = read_memory };
	CLEANUP(goroutines_deinit)
	struct goroutines all = { .space = &space, .go = &go, .reasons = 16, .semaphores = 32 };
	struct goroutine goroutine;

	go.table.binary = go.table.binary ?: make_binary();
	memory = fuzz_bytes(data, size);
	if (goroutines_list(&all))
		for (size_t i = 0; i < MIN(all.addrs.len, 8); i++)
			if (goroutine_read(&all, all.addrs.items[i], &goroutine) == 0)
				FUZZ_CHECK(strlen(goroutine.state) <= GO_MAX_REASON_LEN &&
					   goroutine.snap.copies[0].len <= MEMORY_SIZE);

	struct go_switch left = go_switch_read(&go.offsets, go_word(&space, 0), go_word(&space, 8),
					       read_word, &space);

	FUZZ_CHECK(left.start <= left.end);
	return 0;
}
