/* A thread's registers and stack in a ring-buffer record. Both BPF and user code include this. */
#pragma once

#include <linux/types.h>

#define USER_STACK_PAGE 4096
#define USER_STACK_MAX_PAGES 32
#define USER_STACK_REG_WORDS 34

struct user_stack {
	__u64 time_ns;			  /* monotonic */
	__u64 code_version;		  /* changes when the process maps or unmaps code */
	__u64 regs[USER_STACK_REG_WORDS]; /* in the order of ptrace's register set */
	__u64 addr;			  /* of bytes[0] */
	__u64 len;
	/* Nonzero for a page that could not be read. If there is one, `addr` starts a page. */
	__u8 is_missing[USER_STACK_MAX_PAGES];
	__u8 bytes[];
};
