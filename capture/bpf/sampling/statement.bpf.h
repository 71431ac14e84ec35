/* Copies the current thread's statement, as statement_read() of capture/database/ does. */
#pragma once

#include <linux/errno.h>
#include <stdbool.h>

#include "capture/bpf/sampling/records.h"
#include "capture/bpf/user_stack.bpf.h"

/*
 * Returns 0 if every load worked. The loops here are unrolled, because Linux 6.1's verifier refuses
 * one that the compiler enters in the middle.
 */
static __always_inline long read_place(const struct sampled_place *place, __u64 base, __u64 *value)
{
	__u64 word = base;
	long failure = 0;

#pragma unroll
	for (__u32 load = 0; load < SAMPLING_MAX_LOADS; load++) {
		if (load >= place->loads)
			break;
		failure |= bpf_probe_read_user(&word, sizeof(word),
					       (void *)(word + place->offsets[load]));
	}
	*value = ((word & place->size_mask) + place->addend) & place->mask;
	return failure;
}

static __always_inline void copy_statement(const struct statement_places *places,
					   struct sampled_statement *copy)
{
	__u64 base = places->bias;
	long failure = 0;

	copy->result = places->is_set ? -ENOENT : -EAGAIN;
	copy->bytes_read = 0;
	if (copy->result == -EAGAIN)
		return;
	if (places->session_slot)
		bpf_probe_read_user(&base, sizeof(base),
				    (void *)(current_thread_pointer() + places->session_slot));
	if (places->session_slot && !base)
		return;
#pragma unroll
	for (int i = 0; i < SAMPLING_STATEMENT_FIELDS; i++)
		failure |= read_place(&places->fields[i], base, &copy->fields[i]);
	copy->result = failure ? -EINVAL : 0;

	const void *text = (void *)copy->fields[SAMPLING_TEXT_FIELD];
	__u64 len = copy->fields[SAMPLING_TEXT_LEN_FIELD] + 1;

	if (!places->has_text_len) {
		long got = bpf_probe_read_user_str(copy->text, sizeof(copy->text), text);

		copy->bytes_read = got > 0 ? got : 0;
		return;
	}
	/* The barrier keeps the check, which the verifier must see on this very register. */
	asm volatile("" : "+r"(len));
	if (len > sizeof(copy->text))
		len = sizeof(copy->text);
	if (bpf_probe_read_user(copy->text, len, text) == 0)
		copy->bytes_read = len;
}
