#include "capture/process/kernel_symbols.h"

#include <fcntl.h>

#include "capture/process/kernel_stack.h"

/* The list has no sizes. An address that is farther from a symbol is in code that came later. */
#define LARGEST_FUNCTION (64 * KIB)

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
	VEC_FREE(&symbols->functions);
	buf_deinit(&symbols->names);
}

static int by_address(const void *a, const void *b)
{
	const struct kernel_symbol *left = a, *right = b;

	if (left->addr != right->addr)
		return left->addr < right->addr ? -1 : 1;
	return left->name_offset < right->name_offset ? 1 : -1; /* the kernel prefers the first */
}

/* ffffffffc0812a40 t ext4_sync_file	[ext4] */
static void add_line(struct kernel_symbols *symbols, struct slice line)
{
	struct slice number = slice_take_word(&line), type = slice_take_word(&line);
	uint64_t addr;

	line = slice_trim(line);
	/* Each function may have a symbol for the padding before it. */
	if (!slice_take_hex(&number, &addr) || !addr || type.len != 1 ||
	    !strchr("tTwW", type.ptr[0]) || slice_starts_with(line, "__pfx_") ||
	    slice_starts_with(line, "__cfi_"))
		return;
	VEC_PUSH(&symbols->functions, { .addr = addr, .name_offset = symbols->names.len });
	buf_add_slice(&symbols->names, line);
	buf_add_text(&symbols->names, "\n");
}

int kernel_symbols_read(struct kernel_symbols *symbols, struct error *err)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	int rc = buf_read_file(&text, AT_FDCWD, "/proc/kallsyms", 256 * MIB);

	if (rc < 0)
		return error_system(err, -rc, "cannot read /proc/kallsyms");
	for (struct slice rest = buf_slice(&text); rest.len;)
		add_line(symbols, slice_take_until(&rest, '\n'));
	if (!symbols->functions.len)
		return error_set(err, EACCES,
				 "/proc/kallsyms hides its addresses; see kernel.kptr_restrict");
	qsort(symbols->functions.items, symbols->functions.len, sizeof(struct kernel_symbol),
	      by_address);
	return 0;
}

static frame_id name_address(const struct kernel_symbols *symbols, struct profile *p, uint64_t addr)
{
	const struct kernel_symbol *functions = symbols->functions.items;
	size_t low = 0, high = symbols->functions.len;
	struct slice line = slice_of("");

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (functions[middle].addr <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	if (low && addr - functions[low - 1].addr < LARGEST_FUNCTION) {
		size_t offset = functions[low - 1].name_offset;
		struct slice rest = { symbols->names.data + offset, symbols->names.len - offset };

		line = slice_take_until(&rest, '\n');
	}

	struct slice function = slice_take_word(&line);

	return kernel_frame_add(p, function, slice_take_word(&line));
}

stack_id kernel_symbols_name_stack(const struct kernel_symbols *symbols, struct profile *p,
				   const uint64_t *addrs, size_t depth)
{
	AUTO_FREE frame_id *frames = must_alloc(depth, sizeof(*frames));

	for (size_t i = 0; i < depth; i++)
		frames[i] = name_address(symbols, p, addrs[i] - (i > 0));
	return profile_add_stack(p, &(struct stack){ .frames = frames, .depth = depth });
}
