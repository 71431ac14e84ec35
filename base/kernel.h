/*
 * The parts of Linux's interface that the headers of RHEL 8 or Ubuntu 20.04 lack. A program that
 * is built there still uses them wherever the running kernel has them. Include this file instead
 * of <sys/syscall.h> to use anything that is newer than Linux 4.18 or glibc 2.28.
 */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

/* From number 424 on, a system call has the same number on every processor. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif

/* Linux 5.6. */
#if __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#else
#define RESOLVE_IN_ROOT 0x10

struct open_how {
	uint64_t flags, mode, resolve;
};
#endif

#ifndef RESOLVE_CACHED
#define RESOLVE_CACHED 0x20 /* Linux 5.12 */
#endif

/* Linux 5.3 and glibc 2.31. The kernel fills in no more than the size that it is given. */
#ifndef PTRACE_GET_SYSCALL_INFO
#define PTRACE_GET_SYSCALL_INFO 0x420e
#define PTRACE_SYSCALL_INFO_ENTRY 1

/* NOLINTNEXTLINE(bugprone-reserved-identifier): it is glibc's name. */
struct __ptrace_syscall_info {
	uint8_t op;
	uint32_t arch;
	uint64_t instruction_pointer, stack_pointer;
	struct {
		uint64_t nr, args[6];
	} entry;
};
#endif

/* Flags of perf_event_attr are bit fields, whose absence the preprocessor cannot test. */
enum perf_attr_flag {
	PERF_ATTR_INHERIT_THREAD = 35, /* Linux 5.13 */
};

static inline void perf_attr_set_flag(struct perf_event_attr *attr, enum perf_attr_flag flag)
{
	/* The flags follow read_format, from the lowest bit up on a little-endian processor. */
	uint8_t *flags = (uint8_t *)attr + offsetof(struct perf_event_attr, read_format) +
			 sizeof(attr->read_format);

	flags[flag / 8] |= 1 << flag % 8;
}
