#include "capture/runtimes/python.h"

#include <sys/mman.h>

#include "capture/database/thread_pointer.h"
#include "capture/runtimes/python_waits.h"
#include "unwind/runtimes/python/locks.h"
#include "unwind/runtimes/python/merge.h"

#define MAX_STATES_OF_THREAD 16
/* A pthread_t points to the thread's descriptor, which is smaller than this. */
#define MAX_DESCRIPTOR_SIZE 2560

enum warning { WARNED_OF_VERSION = 1, WARNED_OF_RUNNING = 2, WARNED_OF_MISFIT = 4 };

/* What `copy` needs and what it yields. It is shared with the tracer. */
struct shared {
	struct python_interpreter python;
	struct python_thread states[MAX_STATES_OF_THREAD]; /* that may be the thread's */
	size_t state_count;
	size_t running_state; /* the one with frames */
	bool has_stack;
	struct python_stack stack;
};

struct python_inspector {
	struct inspector inspector;
	struct python_options options;
	uint32_t own_warnings;
	bool has_interpreter; /* in the process that is being read */
	struct shared *shared;
	struct remote remote;
	struct python_memory *memory;
	struct python_threads threads;
	struct python_waits waits;
};

static struct python_inspector *self_of(struct inspector *inspector)
{
	return CONTAINER_OF(inspector, struct python_inspector, inspector);
}

static bool is_first_warning(struct python_inspector *self, enum warning warning)
{
	bool is_first = !(*self->options.warned & warning);

	*self->options.warned |= warning;
	return is_first;
}

static size_t read_remote(void *remote, uint64_t addr, void *bytes, size_t len)
{
	return remote_read(remote, addr, bytes, len);
}

static void copy(struct inspector *inspector, const struct process *live)
{
	struct python_inspector *self = self_of(inspector);
	struct shared *shared = self->shared;
	size_t count = 0;

	if (live)
		self->remote.memory_fd_plus_one = live->memory_fd + 1;
	shared->has_stack = false;
	for (size_t i = 0; i < shared->state_count; i++) {
		python_memory_begin(self->memory);
		if (python_thread_has_frames(&shared->python, self->memory, &shared->states[i])) {
			shared->running_state = i;
			count++;
		}
	}
	if (shared->state_count > 1)
		python_memory_begin(self->memory);
	/* Nothing tells in which order the frames of two subinterpreters lie on one stack. */
	shared->has_stack =
		count == 1 && python_stack_copy(&shared->stack, &shared->python, self->memory,
						&shared->states[shared->running_state]);
}

/* A state holds the id that its thread has in its own pid namespace: the last one under NSpid. */
static uint64_t own_tid(const struct process *live, pid_t tid)
{
	CLEANUP(buf_deinit) struct buf status = { 0 };
	uint64_t id = tid;

	if (task_read_status(live->tasks_fd, tid, &status) < 0)
		return 0;
	for (struct slice ids = status_field(&status, "NSpid"), word;
	     (word = slice_take_word(&ids)).len;)
		slice_take_decimal(&word, &id);
	return id;
}

static void before_thread(struct inspector *inspector, struct observed_process *process,
			  const struct observed_thread *thread, bool may_run_on)
{
	struct python_inspector *self = self_of(inspector);
	struct shared *shared = self->shared;

	if (process->live)
		self->remote.memory_fd_plus_one = process->live->memory_fd + 1;
	python_threads_refresh(&self->threads, &shared->python, self->memory);

	/* It lies in the thread's descriptor, or at its end. musl registers no list. */
	uint64_t in_descriptor =
		process->live ? robust_list_of(thread->tid) : thread->thread_pointer;
	uint64_t tid = !in_descriptor && process->live ? own_tid(process->live, thread->tid) : 0;

	shared->state_count = 0;
	shared->running_state = 0;
	shared->has_stack = false;
	VEC_FOR_EACH (state, &self->threads.list)
		if (state->pthread && shared->state_count < MAX_STATES_OF_THREAD &&
		    (tid ? state->tid == tid
			 : in_descriptor - state->pthread < MAX_DESCRIPTOR_SIZE))
			shared->states[shared->state_count++] = *state;
}

static void rename_thread(struct profile *profile, const struct python_stack *stack,
			  struct sample *sample)
{
	struct thread thread = *profile_thread(profile, sample->thread);

	if (!stack->thread_name.len)
		return;
	thread.name =
		profile_add_temporary_string(profile, python_stack_text(stack, stack->thread_name));
	sample->thread = profile_add_thread(profile, &thread);
}

static void after_thread(struct inspector *inspector, struct observed_process *process,
			 struct observed_thread *thread)
{
	struct python_inspector *self = self_of(inspector);
	const struct shared *shared = self->shared;

	if (self->options.wants_waits && shared->state_count)
		VEC_PUSH(&self->waits.parties,
			 { .tid = thread->tid, .thread = shared->states[shared->running_state] });
	if (thread->error)
		return;

	struct raw_stack native = unwinder_raw_stack(process->unwinder, thread->raw_stack);

	if (!python_count_calls(&shared->python, native))
		return;
	if (!thread->copy_is_current) {
		if (is_first_warning(self, WARNED_OF_RUNNING))
			notice_warn(
				self->options.notices,
				"a running thread has no Python frames, since they change while it is read; -d ptrace stops it for them");
		return;
	}

	bool is_in_system_call = thread->syscall.number != NO_SYSCALL;

	if (shared->has_stack) {
		rename_thread(process->space->profile, &shared->stack, &thread->sample);
		if (python_merge(&shared->python, &shared->stack, is_in_system_call,
				 process->unwinder, process->space, &thread->raw_stack))
			return;
	} else {
		/* A new thread's state gets its id a moment after it has joined the list. */
		self->threads.newest = 0;
	}
	if (is_first_warning(self, WARNED_OF_MISFIT))
		notice_warn(
			self->options.notices, "thread %d has only native frames, since %s",
			thread->tid,
			is_in_system_call
				? "its Python frames were not found or do not fit its stack"
				: "its Python frames did not fit its stack, as in the midst of a call");
}

static void begin_process(struct inspector *inspector, struct observed_process *process)
{
	struct python_inspector *self = self_of(inspector);
	struct python_interpreter python;
	struct error err;
	int rc = python_interpreter_find(&python, process->space, &err);

	python_waits_begin(&self->waits, process->pid);
	self->has_interpreter = process->has_late_names = rc == 0;
	/* The mere presence of these keeps threads from being read in the fastest way. */
	inspector->before_thread = rc == 0 ? before_thread : NULL;
	inspector->copy = rc == 0 ? copy : NULL;
	inspector->after_thread = rc == 0 ? after_thread : NULL;
	if (rc == -ENOTSUP && is_first_warning(self, WARNED_OF_VERSION))
		notice_warn(
			self->options.notices,
			"process %d: %s, so it has only native frames; the usual builds of 3.%d to 3.%d have Python frames too",
			process->pid, err.message, OLDEST_PYTHON_MINOR, NEWEST_PYTHON_MINOR);
	if (rc < 0)
		return;
	if (!self->shared) {
		self->shared = mmap(NULL, sizeof(*self->shared), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		if (self->shared == MAP_FAILED)
			out_of_memory();
		self->memory = must_alloc(1, sizeof(*self->memory));
		self->memory->read = read_remote;
		self->memory->context = &self->remote;
	}
	self->shared->python = python;
	self->threads.newest = 0;
	self->remote = (struct remote){ .space = process->live ? NULL : process->space,
					.program = python.binary,
					.bias = python.bias };
}

static void end_process(struct inspector *inspector, struct observed_process *process)
{
	struct python_inspector *self = self_of(inspector);

	if (self->has_interpreter && self->options.wants_waits && self->waits.parties.len)
		python_waits_find(&self->waits, process, &self->shared->python, self->memory);
}

static void emit(struct inspector *inspector, struct inspection *inspection, struct sink *sink)
{
	python_waits_emit(&self_of(inspector)->waits, inspection, sink);
}

static void destroy(struct inspector *inspector)
{
	struct python_inspector *self = self_of(inspector);

	if (self->shared)
		munmap(self->shared, sizeof(*self->shared));
	free(self->memory);
	VEC_FREE(&self->threads.list);
	python_waits_deinit(&self->waits);
	free(self);
}

bool python_inspector_has_interpreter(struct inspector *inspector)
{
	return self_of(inspector)->has_interpreter;
}

struct inspector *python_inspector_create(const struct python_options *options)
{
	struct python_inspector *self = must_alloc(1, sizeof(*self));

	self->inspector = (struct inspector){ .begin_process = begin_process,
					      .end_process = end_process,
					      .emit = emit,
					      .destroy = destroy };
	self->options = *options;
	if (!options->warned)
		self->options.warned = &self->own_warnings;
	return &self->inspector;
}
