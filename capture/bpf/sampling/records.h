/* What sampling.bpf.c and its reader share. Ids are those of the reader's pid namespace. */
#pragma once

#include <linux/types.h>

#include "capture/record/sleep_classes.h"
#include "unwind/runtimes/go/switch.h"

#define SAMPLING_KERNEL_DEPTH 127
#define SAMPLING_NAME_SIZE 16
#define SAMPLING_PATH_SIZE 1024
#define SAMPLING_PATH_PART_SIZE 256
#define SAMPLING_STATEMENT_FIELDS 9
#define SAMPLING_TEXT_FIELD 1
#define SAMPLING_TEXT_LEN_FIELD 2
#define SAMPLING_TEXT_SIZE 4104
#define SAMPLING_MAX_LOADS 5

/* A stay is the time from one of a thread's context switches to the next. */
enum stay_kind { STAY_ON_CPU, STAY_PREEMPTED, STAY_ASLEEP };

/* A stay's start and kind share a word, so that no reader can see one without the other. */
#define STAY(start_ns, kind) (((start_ns) & ~3ULL) | (kind))
#define STAY_START_NS(stay) ((stay) & ~3ULL)
#define STAY_KIND(stay) ((stay)&3)

/* One for each kind of stay, where a sleep has one for each class of length. */
#define STAY_TOTALS (STAY_ASLEEP + SLEEP_CLASSES)

/*
 * How a thread has spent its time. The totals reach from `opened_ns` to the start of `stay`; in a
 * copy that was torn they do not add up to that. A zeroed account stands for none.
 */
struct stay_account {
	__u64 stay, previous_stay;
	__u64 total_ns[STAY_TOTALS];
	__u64 opened_ns;
	__u32 cpu;
	__u32 key; /* for the program send_account */
};

enum sampling_record_kind {
	SAMPLING_ACCOUNT, /* only the head */
	SAMPLING_TICK,
	SAMPLING_PREEMPTION, /* a sample that belongs to no tick */
	SAMPLING_FORK,
	SAMPLING_EXIT, /* only the head */
	SAMPLING_RENAME,
	SAMPLING_EXEC,
	SAMPLING_MAPPING,
	SAMPLING_GOROUTINE, /* the head and a struct user_stack, for the thread's next sample */
};

struct sampling_head {
	__u16 kind, cpu;
	__u32 stack_offset; /* where a sample's struct user_stack begins */
	__u32 pid, tid;
	__u64 time_ns; /* monotonic */
	struct stay_account account;
};

/* What an inspector copies in the same interrupt has its place between this and the stack. */
struct sample_record {
	struct sampling_head head;
	struct go_switch go;
	__u64 kernel_depth;
	__u64 kernel_addrs[SAMPLING_KERNEL_DEPTH];
};

/* It follows a sample_record if statements are wanted. */
struct sampled_statement {
	__s32 result; /* as of statement_read(), or -EAGAIN while no places are set */
	__u32 bytes_read;
	__u64 fields[SAMPLING_STATEMENT_FIELDS];
	char text[SAMPLING_TEXT_SIZE];
};

struct fork_record {
	struct sampling_head head; /* of the child */
	__u32 parent_pid, parent_tid;
};

struct name_record {
	struct sampling_head head;
	char name[SAMPLING_NAME_SIZE];
};

struct mapping_record {
	struct sampling_head head;
	__u64 start, end, page_offset, inode;
	__u32 device; /* in the kernel's own format */
	__u32 path_len;
	/* Each part ends in a NUL, and the last comes first. Without an inode it is a name. */
	char path[SAMPLING_PATH_SIZE + SAMPLING_PATH_PART_SIZE];
};

/* A struct place, of which every load takes a whole word. A zeroed one gives 0. */
struct sampled_place {
	__u64 loads, offsets[SAMPLING_MAX_LOADS];
	__u64 size_mask, addend, mask;
};

struct statement_places {
	__u32 is_set, has_text_len;
	__s64 session_slot;
	__u64 bias;
	struct sampled_place fields[SAMPLING_STATEMENT_FIELDS];
};

/* Of one Go program. */
struct go_places {
	struct go_offsets offsets;
	__s32 goroutine_slot; /* from the thread pointer */
};

/* These are set before the programs are loaded, so that what is not wanted takes no room. */
struct sampling_settings {
	__u32 statement_size; /* that of struct sampled_statement, or 0 */
};

/* The reader maps this into its memory. */
struct sampling_control {
	__u64 period_ns;
	__u32 follows_children, wants_kernel_frames;
	__u64 lost;	   /* records that the ring had no room for */
	__u64 unaccounted; /* switches of threads that the table had no room for */
	struct statement_places statement;
};
