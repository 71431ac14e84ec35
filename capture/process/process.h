/* A live process: its threads, its memory and the files that it maps. */
#pragma once

#include "capture/process/find.h"
#include "unwind/unwinder.h"

struct process {
	pid_t pid;
	string_id name;
	int tasks_fd; /* /proc/PID/task */
	struct unwinder *unwinder;

	/* Renewed by process_refresh() */
	struct pids threads;
	pid_t live_tid; /* the main thread, unless that has exited */
	int live_fd;	/* /proc/LIVE_TID */
	int memory_fd;	/* bound to one program: reads fail after an exec */
	string_id executable;
	struct space space;
	struct buf maps;
};

/*
 * `pid` may be any of its threads. Fails, naming the cause, if the process does not exist or may
 * not be read. After success call process_refresh(), and in the end process_close().
 */
int process_open(struct process *process, pid_t pid, struct profile *profile,
		 struct unwinder *unwinder, struct error *err);
void process_close(struct process *process);

/* Lists the threads, then reads the memory map. -ESRCH once the process has exited. */
int process_refresh(struct process *process, struct error *err);
/*
 * As process_refresh(), but it leaves the list of threads empty, and the map may lack the stacks
 * of new ones. False if only process_refresh() can succeed, or tell what is wrong.
 */
bool process_refresh_without_threads(struct process *process);
/* How many threads it has now, without listing them; 0 if that is not known. */
size_t process_count_threads(const struct process *process);
/* Reads the memory map alone again, as after a library was loaded. */
int process_reread_maps(struct process *process);
/* Gives up two of its three descriptors. Nothing can be read from it until the next refresh. */
void process_close_memory(struct process *process);
/* Whether it has called exec or exited since the last refresh. */
bool process_has_left_program(struct process *process);

/* Allocates nothing. Returns how many bytes it got. */
size_t process_read(const struct process *process, uint64_t addr, void *bytes, size_t len);
