/* What the timing of waits and that of holds each provide to lock_timer.c, and what they share. */
#pragma once

#include "base/clock.h"
#include "capture/bpf/bpf_loader.h"
#include "capture/bpf/locks/lock_timer_options.h"
#include "capture/bpf/locks/records.h"
#include "capture/bpf/user_stack.h"

struct totals_entry {
	struct totals_key key;
	struct totals totals;
};

struct lock_timer;

/* A method's own state begins with a struct lock_timer, and is `size` bytes long. */
struct timing_method {
	size_t size;
	struct slice (*image)(void);
	const char *oldest_linux, *counter_name, *loss_name;
	void (*prepare)(struct lock_timer *t); /* before the programs are loaded; may be NULL */
	int (*attach)(struct lock_timer *t, const struct pids *pids, struct error *err);
	/* Keeps a record from the ring. It runs during the naming of stacks too, so it names none.
	 */
	void (*take_record)(struct lock_timer *t, struct slice record);
	/* Names the stacks of the records that were kept, and sends their events. */
	void (*send_records)(struct lock_timer *t);
	/* Sends one lock's totals for one epoch, shortest first. Its records have been sent. */
	void (*send_totals)(struct lock_timer *t, const struct totals_entry *sums, size_t count);
	/* The first finds what has not ended, while the programs still run. The second sends it. */
	void (*note_open)(struct lock_timer *t);
	void (*send_open)(struct lock_timer *t);
	void (*deinit)(struct lock_timer *t);
};

extern const struct timing_method wait_timing, hold_timing;

struct lock_timer {
	const struct timing_method *method;
	const struct lock_timer_options *options;
	struct profile *profile;
	struct sink *sink;
	struct unwinder *unwinder;
	struct user_stacks stacks;
	struct lock_timer_stats stats;

	struct bpf bpf;
	volatile struct lock_control *control;
	int run_time_fd; /* while it is open, the kernel times all BPF programs */

	int64_t start_ns, to_wall_clock_ns;
	int64_t sent_ns, epoch_start_ns;
	bool has_closed_epoch;
	struct map name_by_lock; /* plus one */
};

thread_id lock_timer_thread(struct lock_timer *t, const struct lock_thread *from);
/* The name comes from /proc, and is empty if the thread has exited. */
struct lock_thread lock_timer_read_thread(struct lock_timer *t, pid_t pid, pid_t tid);
/* Returns the name of the global variable at `addr`, or 0. */
string_id lock_timer_name(struct lock_timer *t, pid_t pid, uint64_t addr);
/* Sends an event, after changing its times from the monotonic clock to the wall clock. */
void lock_timer_send(struct lock_timer *t, struct event event);
/* Begins an event with the time, count and length of `totals`. */
struct event lock_timer_summed_event(struct lock_timer *t, const struct totals *totals);

static inline uint64_t key_of_lock(pid_t pid, uint64_t addr)
{
	const uint64_t both[] = { pid, addr };

	return hash_bytes(both, sizeof(both));
}
