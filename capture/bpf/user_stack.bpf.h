/*
 * Copies the current thread's user registers and stack straight into a ring buffer, for
 * capture/bpf/user_stack.h to walk:
 *
 *     struct my_header *header = user_stack_reserve(&ring, sizeof(*header), regs);
 *
 *     if (header) { fill it; bpf_ringbuf_submit(header, flags); } else count a loss
 *
 * Test the result at once and only once: Linux 6.1's verifier follows both ways of a second test,
 * and finds the record leaked on one of them.
 *
 * A record takes up to 129 KiB, so the ring should have several MiB. The program must be GPL.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "capture/bpf/user_stack_record.h"

/* For a stack whose end is unknown, such as a coroutine's. */
#define USER_STACK_BLIND_LEN (8 * USER_STACK_PAGE)
#define USER_STACK_DEEPEST (64 << 20)

/* libbpf ignores what follows "___", so these do not clash with a program's own definitions. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct___stack {
	unsigned long start_stack, exec_vm;
};

#ifdef __TARGET_ARCH_x86
#define USER_STACK_KERNEL_REG_WORDS 21
#define USER_STACK_SP_WORD 19
#define USER_STACK_RED_ZONE 128
#define USER_STACK_THREAD_POINTER thread.fsbase
struct thread_struct___stack {
	unsigned long fsbase;
};
#else
#define USER_STACK_KERNEL_REG_WORDS 34
#define USER_STACK_SP_WORD 31
#define USER_STACK_RED_ZONE 0
#define USER_STACK_THREAD_POINTER thread.uw.tp_value
struct thread_struct___stack {
	struct {
		unsigned long tp_value;
	} uw;
};
#endif

struct task_struct___stack {
	struct mm_struct___stack *mm;
	struct thread_struct___stack thread;
};
#pragma clang attribute pop

static __always_inline __u64 current_thread_pointer(void)
{
	struct task_struct___stack *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(task, USER_STACK_THREAD_POINTER);
}

static __always_inline __u64 user_stack_pointer(const void *regs)
{
	__u64 sp = 0;

	bpf_probe_read_kernel(&sp, sizeof(sp), (const __u64 *)regs + USER_STACK_SP_WORD);
	return sp;
}

/* glibc and musl put a thread's descriptor on top of its stack; the kernel knows the main one's. */
static __always_inline __u64 user_stack_len_from(struct task_struct___stack *task, __u64 addr)
{
	__u64 to_descriptor = current_thread_pointer() - addr;
	__u64 to_main_top = BPF_CORE_READ(task, mm, start_stack) - addr;
	__u64 len = to_descriptor < to_main_top ? to_descriptor : to_main_top;

	return len > USER_STACK_DEEPEST ? USER_STACK_BLIND_LEN : len;
}

/* The copy cannot fault pages in, and the unused middle of a large buffer is not mapped. */
static __always_inline void user_stack_copy_pages(struct user_stack *stack, __u32 page_count)
{
	stack->len += stack->addr % USER_STACK_PAGE;
	stack->addr -= stack->addr % USER_STACK_PAGE;
#pragma nounroll
	for (__u64 i = 0; i < page_count && i * USER_STACK_PAGE < stack->len; i++)
		stack->is_missing[i] =
			bpf_probe_read_user(stack->bytes + i * USER_STACK_PAGE, USER_STACK_PAGE,
					    (void *)(stack->addr + i * USER_STACK_PAGE));
}

static __always_inline void *user_stack_reserve_pages(void *ring, __u32 header_size, __u64 addr,
						      __u64 len, __u32 page_count)
{
	__u64 capacity = page_count * USER_STACK_PAGE;
	char *record =
		bpf_ringbuf_reserve(ring, header_size + sizeof(struct user_stack) + capacity, 0);

	if (!record)
		return NULL;

	struct user_stack *stack = (void *)(record + header_size);

	/* The barrier keeps the check, which the verifier must see on this very register. */
	asm volatile("" : "+r"(len));
	if (len > capacity - USER_STACK_PAGE)
		len = capacity - USER_STACK_PAGE;
	stack->addr = addr;
	stack->len = len;
	__builtin_memset(stack->is_missing, 0, sizeof(stack->is_missing));
	if (bpf_probe_read_user(stack->bytes, len, (void *)addr) < 0)
		user_stack_copy_pages(stack, page_count);
	return record;
}

/*
 * Returns a reserved record in which a filled struct user_stack follows `header_size` bytes, a
 * constant multiple of 8; NULL if the ring is full. `regs` is the thread's struct pt_regs: a
 * uprobe's context, or the first argument of a raw system call tracepoint.
 */
static __always_inline void *user_stack_reserve(void *ring, __u32 header_size, const void *regs)
{
	struct task_struct___stack *task = (void *)bpf_get_current_task();
	__u64 addr = user_stack_pointer(regs) - USER_STACK_RED_ZONE;
	__u64 len = user_stack_len_from(task, addr);
	char *record;

	/* A reservation's size must be a constant. */
	if (len <= 2 * USER_STACK_PAGE)
		record = user_stack_reserve_pages(ring, header_size, addr, len, 3);
	else if (len <= 7 * USER_STACK_PAGE)
		record = user_stack_reserve_pages(ring, header_size, addr, len, 8);
	else if (len <= 15 * USER_STACK_PAGE)
		record = user_stack_reserve_pages(ring, header_size, addr, len, 16);
	else
		record = user_stack_reserve_pages(ring, header_size, addr, len,
						  USER_STACK_MAX_PAGES);
	if (!record)
		return NULL;

	struct user_stack *stack = (void *)(record + header_size);

	stack->time_ns = bpf_ktime_get_ns();
	/* An exec moves the main stack, and a library changes the count of executable pages. */
	stack->code_version =
		BPF_CORE_READ(task, mm, start_stack) + BPF_CORE_READ(task, mm, exec_vm);
	bpf_probe_read_kernel(stack->regs, USER_STACK_KERNEL_REG_WORDS * sizeof(__u64), regs);
	return record;
}
