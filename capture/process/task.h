/*
 * Reads a thread's files under /proc. Each function takes the descriptor of /proc/PID/task, and
 * returns 0 or a negative errno: -ESRCH once the thread is gone, and -ENOSYS if this kernel has no
 * such file. No other error means that the thread is gone. None of them wakes the thread.
 */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "unwind/arch.h"

/* Opens /proc/PID/task/TID/NAME. Returns the descriptor. */
int task_open(int tasks_fd, pid_t tid, const char *name);

enum task_file { TASK_SCHEDSTAT, TASK_SYSCALL, TASK_STAT, TASK_FILE_COUNT };

/*
 * A thread's files, opened when first needed: to open and close one costs more than to read it.
 * Set the first two fields, and perhaps the third, and zero the rest.
 */
struct task_files {
	int tasks_fd;
	pid_t tid;
	size_t *open_count; /* a total that several threads share */
	int fds_plus_one[TASK_FILE_COUNT];
};

/* Returns a borrowed descriptor. */
int task_file(struct task_files *files, enum task_file file);
/* They may be used again afterwards. */
void task_files_close(struct task_files *files);

struct task_stat {
	char name[64];
	char state; /* R, S, D, T, t, Z ... */
	pid_t parent;
	unsigned flags; /* the kernel's PF_ bits */
	int cpu;	/* where it last ran */
};

#define TASK_FLAG_KERNEL_THREAD 0x00200000U

int task_read_stat(int tasks_fd, pid_t tid, struct task_stat *stat);
bool task_has_exited(const struct task_stat *stat);

int task_read_status(int tasks_fd, pid_t tid, struct buf *status);
/* The value on the line "NAME:" of a status file; empty if there is none. */
struct slice status_field(const struct buf *status, const char *name);
/* The first number there, or 0. */
uint64_t status_number(const struct buf *status, const char *name);

#define NO_SYSCALL (-1)

/* Where a thread that is not running entered the kernel. */
struct task_syscall {
	long number; /* NO_SYSCALL in a page fault, or when it was stopped in its own code */
	uint64_t args[SYSCALL_ARG_COUNT];
	uint64_t sp, pc; /* 0 for a thread that has no user side, or has exited */
};

/* -EBUSY if the thread is running or waits for a CPU. */
int task_read_syscall(int tasks_fd, pid_t tid, struct task_syscall *syscall);

/* The same, with what task_file() returned, even if that is an error. */
int task_read_open_stat(int stat_fd, struct task_stat *stat);
int task_read_open_syscall(int syscall_fd, struct task_syscall *syscall);

/* A digest of the three numbers in schedstat; 0 if the kernel counts no runs there. */
uint64_t task_progress(uint64_t run_time, uint64_t run_delay, uint64_t run_count);

/* Tells whether a thread has run between two moments. */
struct run_watch {
	int tasks_fd;
	pid_t tid;
	int schedstat_fd; /* negative if the kernel counts no runs there */
	uint64_t
		progress; /* a digest that differs once the thread has run; 0 if the start failed */
	bool borrows_fd;
};

/* Call it before reading whatever is to be validated. Stop it even if this fails. */
int run_watch_start(struct run_watch *watch, int tasks_fd, pid_t tid);
/* The same, with files that outlive the watch. It needs no stop. */
int run_watch_start_open(struct run_watch *watch, struct task_files *files);
void run_watch_stop(struct run_watch *watch);
/* For a thread that was seen asleep after the start: whether it has stayed so. */
bool run_watch_unmoved(struct run_watch *watch);
/* Whether an equal `progress` proves on its own that the thread has not run. */
bool run_watch_is_exact(const struct run_watch *watch);
