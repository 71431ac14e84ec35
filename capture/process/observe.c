#include "capture/process/observe.h"

#include "capture/process/freezer.h"
#include "capture/process/kernel_stack.h"
#include "capture/process/read_ahead.h"
#include "capture/process/syscalls.h"

static enum thread_state state_of_letter(char letter)
{
	switch (letter) {
	case 'R':
		return STATE_RUNNING;
	case 'S':
	case 'I':
		return STATE_SLEEPING;
	case 'D':
		return STATE_DISK;
	case 'T':
	case 't':
		return STATE_STOPPED;
	default:
		return STATE_UNKNOWN;
	}
}

static void describe(const struct process *process, pid_t tid, const char *name, char state,
		     int cpu, struct sample *sample)
{
	struct profile *profile = process->space.profile;
	struct thread thread = { .pid = process->pid, .tid = tid, .process_name = process->name };

	if (name) {
		thread.name = profile_add_temporary_string(profile, slice_of(name));
		sample->state = state_of_letter(state);
		sample->cpu_plus_one = cpu + 1;
	}
	sample->thread = profile_add_thread(profile, &thread);
}

static void describe_by_summary(const struct process *process, const struct task_summary *summary,
				bool in_detail, struct sample *sample)
{
	describe(process, summary->tid, in_detail ? summary->name : NULL, summary->state,
		 summary->cpu, sample);
}

static void describe_by_files(const struct process *process, struct task_files *files,
			      bool in_detail, struct sample *sample)
{
	struct task_stat stat = { 0 };
	bool has_stat = in_detail && task_read_open_stat(task_file(files, TASK_STAT), &stat) == 0;

	describe(process, files->tid, has_stat ? stat.name : NULL, stat.state, stat.cpu, sample);
}

static bool is_wanted(const struct observe_options *options, thread_id thread,
		      enum thread_state state)
{
	return !options->wants_thread || options->wants_thread(options->context, thread, state);
}

bool observe_wants(const struct process *process, const struct observe_options *options,
		   const struct task_summary *summary)
{
	struct sample sample = { 0 };

	/* A thread in state D may count as stopped, which the summary does not tell. */
	if (!options->wants_thread || summary->state == 'D')
		return true;
	describe_by_summary(process, summary, options->thread_details, &sample);
	return is_wanted(options, sample.thread, sample.state);
}

static enum stop_policy stop_policy_for(const struct observe_options *options,
					const struct sample *sample, thread_id thread)
{
	enum stop_policy policy = options->stop_policy;

	/* A stop cannot land in an uninterruptible sleep. */
	if (policy == STOP_ALWAYS && sample->state == STATE_DISK)
		policy = STOP_WHEN_NEEDED;
	if (policy == STOP_WHEN_NEEDED && !is_wanted(options, thread, STATE_RUNNING))
		policy = STOP_NEVER;
	return policy;
}

static bool has_exited(struct task_files *files)
{
	struct task_stat stat;
	int rc = task_read_open_stat(task_file(files, TASK_STAT), &stat);

	return rc == -ESRCH || (rc == 0 && task_has_exited(&stat));
}

static void take_reading(struct profile *profile, const struct thread_reading *reading,
			 struct observed_thread *out)
{
	struct sample *sample = &out->sample;

	/* It may have woken, or fallen asleep, since its state was read. */
	if (reading->was_running)
		sample->state = STATE_RUNNING;
	else if (sample->state == STATE_RUNNING)
		sample->state = STATE_SLEEPING;
	out->error = reading->error;
	out->copy_is_current = reading->copy_is_current;
	if (reading->error)
		return;
	out->raw_stack = reading->stack;
	out->progress = reading->progress;
	sample->method = reading->method;
	if (!reading->was_running) {
		out->syscall = reading->syscall;
		sample->syscall = add_syscall_name(profile, reading->syscall.number);
	}
}

/* What only a sleeper has. It counts if the thread has not run since `watch` was started. */
static void add_sleep_details(struct profile *profile, const struct observe_options *options,
			      const struct task_summary *summary, struct run_watch *watch,
			      struct observed_thread *out)
{
	struct sample *sample = &out->sample;
	stack_id kernel;

	if (options->ages && sample->cpu_plus_one && summary)
		sample->asleep_ns = age_of_summary(options->ages, summary);
	else if (options->ages && sample->cpu_plus_one)
		sample->asleep_ns = age_read(options->ages, watch->tasks_fd, out->tid,
					     (int)sample->cpu_plus_one - 1);
	if (options->kernel_frames &&
	    kernel_stack_read(profile, watch->tasks_fd, out->tid, &kernel) == 0)
		out->kernel_stack_plus_one = kernel + 1;
	if ((sample->asleep_ns || out->kernel_stack_plus_one) && !run_watch_unmoved(watch)) {
		sample->asleep_ns = 0;
		out->kernel_stack_plus_one = 0;
	}
}

static void read_and_inspect(struct thread_reader *reader, struct task_files *files,
			     const struct observe_options *options, enum stop_policy policy,
			     const struct task_summary *summary, struct run_watch *watch,
			     struct observed_thread *out)
{
	struct profile *profile = reader->process->space.profile;
	bool may_run_on = policy == STOP_NEVER || (policy == STOP_WHEN_NEEDED && reader->use_perf &&
						   out->sample.state <= STATE_RUNNING);
	struct thread_reading reading;

	INSPECT(reader->inspectors, before_thread, reader->observed, out, may_run_on);
	thread_read(reader, files, watch, policy, &reading);
	take_reading(profile, &reading, out);
	if (out->error && out->error != -EBUSY && has_exited(files))
		out->error = -ESRCH;
	if (!reading.was_running && watch->progress)
		add_sleep_details(profile, options, summary, watch, out);
	INSPECT(reader->inspectors, after_thread, reader->observed, out);
}

/* Whether anything is read of a thread that must be of the same sleep as its stack. */
static bool reads_more_than_stack(const struct thread_reader *reader,
				  const struct observe_options *options)
{
	for (const struct inspector *each = reader->inspectors; each; each = each->next)
		if (each->before_thread || each->copy || each->after_thread)
			return true;
	return options->kernel_frames;
}

static void take_read_ahead(const struct thread_reader *reader,
			    const struct remembered_thread *known,
			    const struct observe_options *options, struct observed_thread *out)
{
	take_reading(reader->process->space.profile, &known->reading, out);
	if (options->ages && !known->reading.was_running)
		out->sample.asleep_ns = age_of_summary(options->ages, &known->summary);
}

enum observe_result observe_thread(struct thread_reader *reader, struct task_files *files,
				   const struct observe_options *options, uint64_t *progress,
				   struct observed_thread *out)
{
	bool always_stops = options->stop_policy == STOP_ALWAYS;
	const struct remembered_thread *ahead = read_ahead_result(reader, files->tid);
	bool is_done = ahead && !reads_more_than_stack(reader, options) &&
		       (ahead->reading.progress ||
			!observe_wants(reader->process, options, &ahead->summary));
	struct run_watch watch = { .progress = is_done ? ahead->summary.progress : 0 };

	if (!is_done)
		run_watch_start_open(&watch, files);
	if (progress && *progress && *progress == watch.progress)
		return OBSERVE_UNCHANGED;
	*out = (struct observed_thread){
		.tid = files->tid,
		.sample = { .weight = 1,
			    .method = always_stops ? CAPTURE_PTRACE : CAPTURE_NO_STOP },
		.syscall.number = NO_SYSCALL,
	};

	const struct task_summary *summary =
		ahead && ahead->summary.progress == watch.progress ? &ahead->summary : NULL;
	bool in_detail = options->thread_details || always_stops;

	if (summary)
		describe_by_summary(reader->process, summary, in_detail, &out->sample);
	else
		describe_by_files(reader->process, files, in_detail, &out->sample);

	thread_id thread =
		reader->observed && reader->observed->has_late_names ? 0 : out->sample.thread;
	enum stop_policy policy = stop_policy_for(options, &out->sample, thread);

	if (out->sample.state == STATE_DISK && freezer_holds(files->tasks_fd, files->tid))
		out->sample.state = STATE_STOPPED;
	if (!is_wanted(options, thread, out->sample.state))
		return OBSERVE_UNWANTED;

	struct observed_thread described = *out;

	if (is_done)
		take_read_ahead(reader, ahead, options, out);
	else
		read_and_inspect(reader, files, options, policy, summary, &watch, out);
	if (out->needs_stop && policy == STOP_WHEN_NEEDED) {
		*out = described;
		run_watch_start_open(&watch, files);
		read_and_inspect(reader, files, options, STOP_IF_RUNNING, NULL, &watch, out);
	}
	if (progress)
		*progress = out->progress;
	return OBSERVED;
}
