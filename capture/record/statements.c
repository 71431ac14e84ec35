#include "capture/record/statements.h"

#include "base/clock.h"
#include "capture/database/queries.h"

/* A state that may recur is taken for one and the same once this much has shown no other. */
#define STEADY_NS (500 * NS_PER_MS)
#define STEADY_REPEATS 8

void statements_turn_to(struct thread_table *table, struct program *program)
{
	if (!table->inspectors)
		return;
	program->reader.inspectors = table->inspectors;
	program->reader.observed = &table->observed;
	if (table->observed.live == &program->process && table->observed.pid == program->pid &&
	    table->observed_ns == program->refreshed_ns)
		return;
	table->observed = (struct observed_process){ .pid = program->pid,
						     .space = &program->process.space,
						     .unwinder = table->unwinder,
						     .live = &program->process,
						     .is_bystander = program->is_descendant };
	table->observed_ns = program->refreshed_ns;
	INSPECT(table->inspectors, begin_process, &table->observed);
}

static const struct statement_source *source_of(struct thread_table *table, struct program *program,
						pid_t tid)
{
	if (!table->queries_inspector || program_keep_current(program) < 0)
		return NULL;
	statements_turn_to(table, program);
	return queries_source_of(table->queries_inspector, tid ? tid : program->process.live_tid);
}

bool statements_find_source(struct thread_table *table, struct program *program,
			    struct statement_source *out)
{
	const struct statement_source *source = source_of(table, program, 0);

	if (!source || (source->layout->session_key.base && !source->layout->session_slot))
		return false;
	*out = *source;
	return true;
}

struct statement_state statement_state_of(const struct sample *sample)
{
	return (struct statement_state){ .query = sample->query,
					 .wait_event = sample->wait_event,
					 .is_in_transaction = sample->flags & SAMPLE_IN_TRANSACTION,
					 .connection_id = sample->connection_id };
}

static struct statement_state changed_statement(const struct thread_table *table)
{
	return (struct statement_state){ .query = profile_add_text(table->profile,
								   CHANGED_STATEMENT) };
}

struct statement_state statement_state_of_copy(struct thread_table *table,
					       struct recorded_thread *thread,
					       const struct statement_layout *layout, int result,
					       const struct statement_copy *copy)
{
	struct sample sample = { 0 };

	if (result < 0)
		return (struct statement_state){ 0 };
	if (copy->is_torn)
		return changed_statement(table);
	statement_describe(table->profile, table->query_mode, layout, copy, true, &sample);
	if (sample.connection_id && copy->fields[STATEMENT_WAIT_EVENT] &&
	    source_of(table, thread->program, thread->tid))
		sample.wait_event = queries_wait_event(table->queries_inspector, copy);
	return statement_state_of(&sample);
}

/*
 * Only a stamp tells two runs of one text apart. A server renews it before it publishes the text,
 * so a session also shows one stamp and no text both before a statement and after it.
 */
static bool may_recur(const struct statement_layout *layout, const struct statement_copy *copy)
{
	return !layout->fields[STATEMENT_STAMP].base ||
	       (!copy->text_len && copy->fields[STATEMENT_STAMP]);
}

/* A statement of microseconds can end while it is read. The next one is then as fair a sample. */
static bool read_statement(struct thread_table *table, struct recorded_thread *thread,
			   struct running_statement *out)
{
	enum { TRIES = 3 };
	const struct statement_source *source = source_of(table, thread->program, thread->tid);
	struct statement_copy copy;

	*out = (struct running_statement){ .is_known = true };
	if (!source)
		return thread->program->refresh_result == 0;
	for (int i = 0; i < TRIES; i++) {
		int rc = statement_read(source, &copy);

		if (rc < 0)
			return !process_has_left_program(&thread->program->process);
		if (copy.is_torn || !statement_is_unchanged(source, &copy))
			continue;
		out->state = statement_state_of_copy(table, thread, source->layout, rc, &copy);
		out->fingerprint = hash_bytes(copy.fields, STATEMENT_VTABLE * sizeof(*copy.fields));
		out->may_recur = may_recur(source->layout, &copy);
		out->read_ns = monotonic_ns();
		return true;
	}
	return false;
}

static bool look_alike(const struct running_statement *one, const struct running_statement *other)
{
	return one->fingerprint == other->fingerprint && one->state.query == other->state.query;
}

static bool can_tie(const struct running_statement *statement)
{
	return !statement->may_recur ||
	       (statement->repeats >= STEADY_REPEATS && statement->unchanged_ns >= STEADY_NS);
}

void statements_read_running(struct thread_table *table, struct recorded_thread *thread)
{
	struct running_statement *last = &thread->timeline.running_statement, now;
	struct task_stat stat;
	int rc = task_read_open_stat(task_file(thread_table_files(thread), TASK_STAT), &stat);

	thread_table_return_files(table, thread);
	if (rc < 0 || stat.state != 'R' || !read_statement(table, thread, &now))
		return;
	if (last->is_known && look_alike(last, &now)) {
		now.repeats = MIN(last->repeats + 1, STEADY_REPEATS);
		now.unchanged_ns = last->unchanged_ns + now.read_ns - last->read_ns;
	}
	*last = now;
}

void statements_tie_sample(struct thread_table *table, struct recorded_thread *thread,
			   int64_t time_ns, struct stack_state *seen)
{
	const struct running_statement *before = &thread->timeline.running_statement;
	struct running_statement after;
	bool has_after = read_statement(table, thread, &after);

	if (!before->is_known) {
		/* A thread without a session has no statement at any time. */
		if (!has_after || after.fingerprint)
			seen->statement = changed_statement(table);
		return;
	}
	seen->statement = before->state;
	if (before->read_ns > time_ns || !look_alike(before, &after) || !can_tie(before))
		*seen = stack_state_untied(seen, &before->state);
}
