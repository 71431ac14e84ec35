#include "unwind/probe_places/parts.h"

#define X86_LOCK_PREFIX '\xf0'

static int compare_with_operation(const void *elf_addr, const void *item)
{
	const struct operation *op = item;
	uint64_t wanted = *(const uint64_t *)elf_addr;

	return wanted < op->elf_addr ? -1 : wanted >= op->elf_addr + op->len;
}

const struct operation *operation_at(const struct binary *binary, const struct part *part,
				     uint64_t elf_addr)
{
	const struct operation *op = bsearch(&elf_addr, part->ops.list.items, part->ops.list.len,
					     sizeof(*op), compare_with_operation);

	if (!op || op->elf_addr == elf_addr)
		return op;
	/* glibc jumps over a lock prefix while there is one thread. */
	return op->elf_addr + 1 == elf_addr &&
			       binary_bytes_at(binary, op->elf_addr).ptr[0] == X86_LOCK_PREFIX
		       ? op
		       : NULL;
}
