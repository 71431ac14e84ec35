#include "capture/runtimes/go.h"

#include "capture/runtimes/go_waits.h"
#include "unwind/runtimes/go/goroutines.h"

/* A goroutine between the stages. */
struct kept_goroutine {
	struct observed_thread entry;
	struct go_awaited awaited;
};

struct go_process {
	pid_t pid;
	struct error failure; /* empty if its goroutines were read */
	VEC(struct kept_goroutine) goroutines;
};

struct go_inspector {
	struct inspector inspector;
	struct go_options options;
	VEC(struct go_process) processes;
	bool has_warned;
};

static struct go_inspector *self_of(struct inspector *inspector)
{
	return CONTAINER_OF(inspector, struct go_inspector, inspector);
}

static struct go_process *find_process(struct go_inspector *self, pid_t pid)
{
	VEC_FOR_EACH (process, &self->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

static void forget_processes(struct go_inspector *self)
{
	VEC_FOR_EACH (process, &self->processes)
		VEC_FREE(&process->goroutines);
	self->processes.len = 0;
}

/* One that has not run yet is at the start of its function. Any other has made a call. */
static raw_stack_id walk_goroutine(struct observed_process *process, const struct go_runtime *go,
				   struct snapshot *snap)
{
	uint64_t elf_addr = snap->regs.pc - go->bias;
	struct go_function function;

	snap->is_in_call = !go_table_function_at(&go->table, elf_addr, &function) ||
			   function.start != elf_addr;
	unwinder_walk(process->unwinder, process->space, snap);
	return unwinder_keep_walk(process->unwinder, process->space);
}

static string_id name_of(const struct observed_process *process)
{
	if (process->live)
		return process->live->name;
	if (!process->threads.len)
		return 0;
	return profile_thread(process->space->profile, process->threads.items[0].sample.thread)
		->process_name;
}

static void keep_goroutine(struct observed_process *process, struct goroutines *all, uint64_t addr,
			   struct go_process *out)
{
	struct profile *profile = process->space->profile;
	struct goroutine goroutine;
	int rc = goroutine_read(all, addr, &goroutine);

	if (rc == -ESRCH)
		return;

	struct thread thread = {
		.pid = process->pid,
		.goroutine = goroutine.id,
		.name = profile_add_text(profile, rc ? "running" : goroutine.state),
		.process_name = name_of(process),
	};
	struct observed_thread entry = {
		.sample = { .weight = 1,
			    .thread = profile_add_thread(profile, &thread),
			    .state = rc			     ? STATE_RUNNING
				     : goroutine.is_runnable ? STATE_RUNNABLE
							     : STATE_SLEEPING,
			    .method = process->live ? CAPTURE_NO_STOP : CAPTURE_CORE },
		.error = rc,
		.syscall.number = NO_SYSCALL,
	};

	if (rc)
		entry.sample.stack = profile_add_unread_stack(profile, unread_reason(rc));
	else
		entry.raw_stack = walk_goroutine(process, all->go, &goroutine.snap);
	VEC_PUSH(&out->goroutines,
		 { .entry = entry,
		   .awaited = { .channel = goroutine.channel, .semaphore = goroutine.semaphore } });
}

static bool reads_goroutines(const struct go_options *options)
{
	return options->is_asked_for || (options->wants_waits && !options->no_runtimes);
}

static int read_goroutines(const struct go_options *options, struct observed_process *process,
			   struct go_process *out)
{
	struct go_runtime go;

	if (!reads_goroutines(options))
		return go_is_program(process->space)
			       ? error_set(&out->failure, ENOTSUP, "--goroutines was not given")
			       : -ENOENT;

	int rc = go_runtime_find(&go, process->space, &out->failure);

	if (rc < 0)
		return rc;

	CLEANUP(goroutines_deinit) struct goroutines all = { .space = process->space, .go = &go };

	if (!goroutines_locate(&all) || !goroutines_list(&all))
		return error_set(
			&out->failure, ENOTSUP,
			"its list of goroutines was not found, as while it starts or exits");
	VEC_FOR_EACH (addr, &all.addrs)
		keep_goroutine(process, &all, *addr, out);
	return 0;
}

static void end_process(struct inspector *inspector, struct observed_process *process)
{
	struct go_inspector *self = self_of(inspector);
	struct go_process *earlier = find_process(self, process->pid);
	struct go_process found = { .pid = process->pid };

	/* It has called exec. */
	if (earlier) {
		VEC_FREE(&earlier->goroutines);
		*earlier = self->processes.items[--self->processes.len];
	}
	if (!process->is_bystander && read_goroutines(&self->options, process, &found) != -ENOENT)
		VEC_PUSH(&self->processes, found);
}

static void warn_of_gaps(struct go_inspector *self)
{
	if (!self->has_warned && !self->processes.len && self->options.is_asked_for) {
		notice_warn(self->options.notices, "no goroutines: the target is no Go program");
		self->has_warned = true;
	}
	VEC_FOR_EACH (process, &self->processes) {
		if (self->has_warned || !process->failure.message[0] ||
		    (self->options.no_runtimes && !self->options.is_asked_for))
			continue;
		notice_warn(self->options.notices, "process %d has only its threads, since %s",
			    process->pid, process->failure.message);
		self->has_warned = true;
	}
}

static void add_samples(struct go_process *found, struct observed_process *process)
{
	VEC_FOR_EACH (goroutine, &found->goroutines) {
		struct observed_thread *entry = &goroutine->entry;

		if (!entry->error)
			entry->sample.stack =
				unwinder_named_stack(process->unwinder, entry->raw_stack);
		VEC_PUSH(&process->threads, *entry);
	}
}

static void complete(struct inspector *inspector, struct inspection *inspection)
{
	struct go_inspector *self = self_of(inspector);

	warn_of_gaps(self);
	VEC_FOR_EACH (process, &inspection->processes) {
		struct go_process *found = find_process(self, (*process)->pid);

		if (found)
			add_samples(found, *process);
	}
}

static void emit_waits(struct go_process *found, const struct observed_process *process,
		       const struct fact_sink *to)
{
	VEC_FOR_EACH (goroutine, &found->goroutines) {
		goroutine->entry.sample.time_ns = to->time_ns;
		go_wait_emit(to, process, &goroutine->entry.sample, goroutine->awaited);
	}
	go_coverage_emit(to, found->pid, found->failure.message[0] ? found->failure.message : NULL);
}

static void emit(struct inspector *inspector, struct inspection *inspection, struct sink *sink)
{
	struct go_inspector *self = self_of(inspector);

	VEC_FOR_EACH (process, &inspection->processes) {
		struct go_process *found = find_process(self, (*process)->pid);

		if (found && self->options.wants_waits)
			emit_waits(found, *process,
				   &(struct fact_sink){ .profile = (*process)->space->profile,
							.sink = sink,
							.time_ns = inspection->time_ns });
	}
	forget_processes(self);
}

static void destroy(struct inspector *inspector)
{
	struct go_inspector *self = self_of(inspector);

	forget_processes(self);
	VEC_FREE(&self->processes);
	free(self);
}

struct inspector *go_inspector_create(const struct go_options *options)
{
	struct go_inspector *self = must_alloc(1, sizeof(*self));

	self->inspector = (struct inspector){
		.end_process = end_process, .complete = complete, .emit = emit, .destroy = destroy
	};
	self->options = *options;
	return &self->inspector;
}
