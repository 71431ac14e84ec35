/* Reads a probe's fields into its record. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "capture/bpf/probes/records.h"

/* `regs` is the address of the thread's struct pt_regs. */
static __always_inline __u64 read_register(__u64 regs, __u8 word)
{
	__u64 value = 0;

	if (word != NO_WORD)
		bpf_probe_read_kernel(&value, sizeof(value), (const __u64 *)regs + word);
	return value;
}

static __always_inline int read_value(const struct field_reader *field, __u64 regs, __u64 *out)
{
	__u64 value = field->offset + read_register(regs, field->base) +
		      read_register(regs, field->index) * field->scale;
	__u64 size = ((field->size - 1) & 7) + 1, unused_bits = 64 - 8 * size;

	if (field->is_in_memory && bpf_probe_read_user(&value, size, (void *)value) < 0)
		return -1;
	value <<= unused_bits;
	value = field->is_signed ? (__s64)value >> unused_bits : value >> unused_bits;
	for (int i = 0; i < MAX_FIELD_STEPS && i < field->step_count; i++)
		if (bpf_probe_read_user(&value, sizeof(value), (void *)(value + field->steps[i])) <
		    0)
			return -1;
	*out = value;
	return 0;
}

static __always_inline long read_text(char *to, __u64 size, __u64 addr, __u64 most)
{
	/* The barrier keeps the check, which the verifier must see on this very register. */
	asm volatile("" : "+r"(most));
	if (most > size)
		most = size;
	return bpf_probe_read_user_str(to, most, (void *)addr);
}

/* With a NUL. */
static __always_inline __u64 size_of_text(const struct field_reader *field, __u64 regs)
{
	__u64 len = 0;

	if (field->length == NO_WORD)
		return FIRST_TEXT_SIZE;
	if (field->length != NEXT_WORD_IN_MEMORY)
		return read_register(regs, field->length) + 1;
	bpf_probe_read_user(&len, sizeof(len),
			    (__u64 *)(read_register(regs, field->base) + field->offset) + 1);
	return len + 1;
}

/* A global function, which the verifier checks once and not for each call. */
__noinline int read_field(const struct site *site, __u64 i, __u64 regs, struct span_record *record)
{
	if (!site || !record || i >= MAX_FIELDS)
		return 0;

	const struct field_reader *field = &site->fields[i];
	__u64 other = field->condition_field_plus_one - 1, value = 0, at = record->text_len;

	if ((other < MAX_FIELDS && (__u32)record->values[other] != field->condition_value) ||
	    read_value(field, regs, &value) < 0)
		record->absent |= 1 << i;
	record->values[i] = value;
	if (!field->is_text || record->absent >> i)
		return 0;

	__u64 most = size_of_text(field, regs);
	long len = -1;

	if (!at)
		len = read_text(record->text, FIRST_TEXT_SIZE, value, most);
	else if (at <= sizeof(record->text) - LATER_TEXT_SIZE)
		len = read_text(record->text + at, LATER_TEXT_SIZE, value, most);
	if (len > 0)
		record->text_len += len;
	else
		record->unreadable |= 1 << i;
	return 0;
}
