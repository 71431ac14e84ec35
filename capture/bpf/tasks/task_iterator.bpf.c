/*
 * Writes one struct task_record for each thread that the iterator was asked for. It runs in the
 * reader's own read(), takes none of their locks and wakes nobody. It has no map and no relocation,
 * so that it can be loaded without libbpf's loader.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "capture/bpf/tasks/task_record.h"

char LICENSE[] SEC("license") = "GPL";

/* The kernel's struct bpf_iter__task, whose layout is the same in every version. */
struct iteration {
	struct {
		struct seq_file *output;
	} * meta;
	struct task_struct *task;
};

#define LAYOUT(fact)                                                                               \
	({                                                                                         \
		__u64 value_;                                                                      \
		asm volatile("%0 = %1" : "=r"(value_) : "i"(CONSTANT_PLACEHOLDER + (fact)));       \
		value_;                                                                            \
	})

/* Unlike calls of a helper, plain loads can all wait for memory at the same time. */
#define COPY_NUMBER(number)                                                                        \
	asm volatile("%0 = *(u64 *)(%1 + %2)"                                                      \
		     : "=r"(record.numbers[number])                                                \
		     : "r"(task), "i"(OFFSET_PLACEHOLDER + (number)))

static __always_inline void copy(struct task_record *record, void *to, __u32 size, const void *base,
				 __u64 offset)
{
	record->has_failed |= bpf_probe_read_kernel(to, size, base + offset);
}

/* x86-64 keeps loads in their order by itself. An exchange is BPF's only barrier. */
static __always_inline void keep_order(struct task_record *record)
{
#ifdef __TARGET_ARCH_arm64
	record->has_failed = __sync_lock_test_and_set(&record->has_failed, 0);
#endif
}

/* A thread that the reader can see has an id at the level of the reader's own namespace. */
static __always_inline void copy_tid(struct task_record *record, const void *task)
{
	const void *pid;
	__u32 level;

	copy(record, &pid, sizeof(pid), (void *)bpf_get_current_task(), LAYOUT(LAYOUT_THREAD_PID));
	copy(record, &level, sizeof(level), pid, LAYOUT(LAYOUT_PID_LEVEL));
	copy(record, &pid, sizeof(pid), task, LAYOUT(LAYOUT_THREAD_PID));
	copy(record, &record->tid, sizeof(record->tid), pid,
	     LAYOUT(LAYOUT_PID_FIRST_NUMBER) + level * LAYOUT(LAYOUT_PID_NUMBER_SIZE));
}

SEC("iter/task")
int scan_task(struct iteration *iteration)
{
	struct task_struct *task = iteration->task;
	struct task_record record = {};

	if (!task)
		return 0;
	COPY_NUMBER(TASK_RUN_TIME);
	COPY_NUMBER(TASK_RUN_DELAY);
	COPY_NUMBER(TASK_RUN_COUNT);
	COPY_NUMBER(TASK_VOLUNTARY_BEFORE);
	COPY_NUMBER(TASK_INVOLUNTARY_BEFORE);
	keep_order(&record);
	COPY_NUMBER(TASK_STATE);
	COPY_NUMBER(TASK_ON_CPU);
	keep_order(&record);
	COPY_NUMBER(TASK_VOLUNTARY_AFTER);
	COPY_NUMBER(TASK_INVOLUNTARY_AFTER);
	COPY_NUMBER(TASK_EXIT_STATE);
	COPY_NUMBER(TASK_CPU);
	COPY_NUMBER(TASK_EXEC_START);
	COPY_NUMBER(TASK_NAME);
	COPY_NUMBER(TASK_REST_OF_NAME);
	copy(&record, record.registers, sizeof(record.registers), (void *)bpf_task_pt_regs(task),
	     0);
	copy_tid(&record, task);
	bpf_seq_write(iteration->meta->output, &record, sizeof(record));
	return 0;
}
