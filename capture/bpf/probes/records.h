/* What spans.bpf.c and user code tell each other. */
#pragma once

#include <linux/types.h>

#include "capture/bpf/probes/limits.h"

struct span_settings {
	__u64 slower_than_ns;
	__u8 copies_stacks;
	__u8 checks_pid; /* some probes are in processes that are no targets */
	__u8 wakes_at_fork;
	__u8 follows_switches;
	__u32 padding;
};

#define NO_WORD 0xff
#define NEXT_WORD_IN_MEMORY 0xfe

/* How to read a field: offset + base + index * scale, or what memory holds there. */
struct field_reader {
	__s64 offset;
	__s32 steps[MAX_FIELD_STEPS];
	__u32 condition_value;
	__u8 base, index; /* words of struct pt_regs, or NO_WORD */
	__u8 length;	  /* for a text that has no NUL: the same, or NEXT_WORD_IN_MEMORY */
	__u8 scale;
	__u8 size; /* in bytes */
	__u8 is_signed, is_in_memory, is_text;
	__u8 step_count;
	__u8 condition_field_plus_one;
};

/* What a probed instruction means. One with several roles is handled in this order. */
enum site_role {
	ROLE_ENTRY = 1,
	ROLE_EXIT = 2,
	ROLE_AGAIN = 4,	  /* a jump back to an entry */
	ROLE_LANDING = 8, /* an exception or longjmp arrives at sp + depth */
	ROLE_BEGIN = 16,
	ROLE_END = 32,
	ROLE_INSTANT = 64,

	SITE_IS_GO = 128,
	SITE_IS_TAIL_CALL = 256, /* an exit before the call's real end */
};

/* A probed instruction. Its index is the probe's cookie. */
struct site {
	__u32 roles;
	__u32 point;	 /* the index in the plan of what begins here */
	__u32 pair;	 /* equal at the two ends of a USDT span */
	__u32 depth;	 /* CFA - sp, at an entry or landing */
	__u32 exit_word; /* at an exit, the CFA is that word of struct pt_regs plus the offset */
	__s32 exit_offset;
	__u32 exit_when;	/* as in struct code_exit */
	__s32 goroutine_offset; /* from the thread pointer; 0 if a register has the goroutine */
	__u32 field_count;
	struct field_reader fields[MAX_FIELDS];
};

enum record_kind { RECORD_SPAN = 1, RECORD_INSTANT, RECORD_ON_CPU, RECORD_FORK };

enum record_flag {
	RECORD_UNWOUND = 1,
	RECORD_OPEN = 2,
	RECORD_AT_TAIL_CALL = 4,
	RECORD_HAS_STACK = 8, /* a struct user_stack follows the whole struct span_record */
};

/* Ids are those of our own pid namespace. */
struct record_header {
	__u16 kind, flags;
	__u32 pid, tid, cpu;
	__u64 start_ns, duration_ns;
	char comm[16];
};

/* Unless a stack follows, the record ends after its last text. */
struct span_record {
	struct record_header header;
	__u32 point;
	__u16 text_len;
	__u8 absent, unreadable; /* a bit for each field */
	__u64 values[MAX_FIELDS];
	char text[FIRST_TEXT_SIZE + (MAX_TEXT_FIELDS - 1) * LATER_TEXT_SIZE]; /* each with a NUL */
};

/* A thread has a stack of open spans in each lane. Calls nest by address, USDT spans by order. */
enum lane { LANE_CALLS, LANE_USDT, LANE_GO_CALLS };

struct nest_key {
	__u64 owner; /* a thread's id, or a goroutine's address */
	__u32 pid;
	__u16 lane;
	__u16 level; /* 0 in the map of depths */
};

struct open_span {
	__s64 cfa;
	__u64 return_addr;
	__u64 landing_ns; /* when a jump landed in the function that began this USDT span */
	__u32 pair;
	__u8 is_closed, is_entered_again;
	struct span_record record;
};

struct span_losses {
	__u64 unsent;	/* the ring was full */
	__u64 unopened; /* too many spans were open */
};
