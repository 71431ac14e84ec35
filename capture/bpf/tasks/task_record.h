/* What the task iterator and its loader agree on. */
#pragma once

#include <linux/types.h>

/* The numbers that are copied from a struct task_struct, in the order in which they are read. */
enum task_number {
	/* Before ON_CPU, for a first scan: whatever the thread does afterwards changes them. */
	TASK_RUN_TIME,
	TASK_RUN_DELAY,
	TASK_RUN_COUNT,
	TASK_VOLUNTARY_BEFORE,
	TASK_INVOLUNTARY_BEFORE,
	TASK_STATE,
	TASK_ON_CPU,
	/* After ON_CPU, for a second scan: whatever the thread did before has changed them. */
	TASK_VOLUNTARY_AFTER,
	TASK_INVOLUNTARY_AFTER,
	TASK_EXIT_STATE,
	TASK_CPU,
	TASK_EXEC_START,
	TASK_NAME,
	TASK_REST_OF_NAME,
	TASK_NUMBER_COUNT,
};

/* Where a thread's id is, in bytes. */
enum task_layout {
	LAYOUT_THREAD_PID,
	LAYOUT_PID_LEVEL,
	LAYOUT_PID_FIRST_NUMBER,
	LAYOUT_PID_NUMBER_SIZE,
	LAYOUT_COUNT,
};

/*
 * The loader puts this kernel's layout into the program: in place of a load's offset that is the
 * first plus a task_number, and of a constant that is the second plus a task_layout.
 */
#define OFFSET_PLACEHOLDER 0x7a00
#define CONSTANT_PLACEHOLDER 0x7a5c0000

/* The start of the kernel's struct pt_regs, as far as the number of the system call. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define TASK_REGISTER_WORDS 36
#else
#define TASK_REGISTER_WORDS 21
#endif

struct task_record {
	__u64 numbers[TASK_NUMBER_COUNT];
	__u64 registers[TASK_REGISTER_WORDS];
	__u32 tid; /* in the reader's pid namespace */
	__u32 has_failed;
};
