/* Between a lock session and its two subjects. */
#pragma once

#include "base/clock.h"
#include "capture/bpf/bpf_loader.h"
#include "capture/bpf/locks/lock_session.h"
#include "capture/bpf/locks/records.h"
#include "capture/bpf/user_stack.h"

struct summed {
	struct totals_key key;
	struct totals totals;
};

/* A subject's struct begins with a struct lock_session, and is `size` bytes long. */
struct subject {
	size_t size;
	struct slice (*image)(void);
	const char *oldest_linux, *counter_name, *loss_name;
	void (*prepare)(struct lock_session *s); /* before the programs are loaded; may be NULL */
	int (*attach)(struct lock_session *s, const struct pids *pids, struct error *err);
	/* May walk stacks, but not name any; and may be called while others are being named. */
	void (*take_record)(struct lock_session *s, struct slice record);
	/* Names and sends what was taken. */
	void (*send_records)(struct lock_session *s);
	/* One epoch's totals for one lock, shortest first, after the records of that time. */
	void (*send_totals)(struct lock_session *s, const struct summed *sums, size_t count);
	/* Just after the end, while the programs still run; and last of all. */
	void (*note_open)(struct lock_session *s);
	void (*send_open)(struct lock_session *s);
	void (*deinit)(struct lock_session *s);
};

extern const struct subject wait_subject, hold_subject;

struct lock_session {
	const struct subject *subject;
	const struct lock_session_options *options;
	struct profile *profile;
	struct sink *sink;
	struct unwinder *unwinder;
	struct user_stacks stacks;
	struct lock_session_stats stats;

	struct bpf_object *object;
	VEC(struct bpf_link *) links;
	struct ring_buffer *ring;
	volatile struct lock_control *control;
	int run_time_fd; /* while it is open, the kernel times all BPF programs */

	int64_t start_ns, to_wall_clock_ns;
	int64_t sent_ns, epoch_start_ns;
	bool has_closed_epoch;
	struct map name_by_lock; /* plus one */
};

int lock_session_map(const struct lock_session *s, const char *name);
struct bpf_program *lock_session_program(const struct lock_session *s, const char *name);
/* For a program whose section names its tracepoint. */
int lock_session_hook(struct lock_session *s, const char *program, struct error *err);
thread_id lock_session_thread(struct lock_session *s, const struct lock_thread *thread);
/* With the name that /proc gives it, if it still lives. */
struct lock_thread lock_session_look_up_thread(struct lock_session *s, pid_t pid, pid_t tid);
/* The global variable at `addr`, or 0. */
string_id lock_session_name(struct lock_session *s, pid_t pid, uint64_t addr);
/* Takes monotonic times. */
void lock_session_send(struct lock_session *s, struct event event);
/* An event of that time, count and length, for the caller to complete. */
struct event lock_session_summed_event(struct lock_session *s, const struct totals *totals);

static inline uint64_t key_of_lock(pid_t pid, uint64_t addr)
{
	const uint64_t both[] = { pid, addr };

	return hash_bytes(both, sizeof(both));
}
