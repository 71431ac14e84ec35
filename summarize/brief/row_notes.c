#include "summarize/brief/row_notes.h"

#include <inttypes.h>

#include "summarize/brief/folded_stack.h"
#include "summarize/tally.h"

#define MAX_NAMES 2

struct process_variety process_variety_of(const struct profile *p, const struct count_group *all)
{
	struct process_variety variety = { 0 };
	const struct thread *first = NULL;

	VEC_FOR_EACH (counted, &all->threads) {
		const struct thread *thread = profile_thread(p, (*counted)->key.thread);

		if (!thread->pid)
			continue;
		first = first ? first : thread;
		variety.has_several_pids |= thread->pid != first->pid;
		variety.has_several_names |= thread->process_name != first->process_name;
	}
	return variety;
}

static void begin_part(struct buf *note)
{
	buf_add_text(note, note->len ? "; " : "  (");
}

/* Adds a name to a list, unless it is there already. */
static void add_name(struct buf *note, struct map *listed, const char *lead,
		     const struct profile *p, string_id name)
{
	if (!name || (*map_slot(listed, name))++ || listed->len > MAX_NAMES + 1)
		return;
	if (listed->len == 1)
		begin_part(note);
	buf_add_text(note, listed->len == 1 ? lead : ", ");
	buf_add_printable(note,
			  listed->len > MAX_NAMES ? slice_of("...") : profile_string(p, name));
}

static void add_system_calls(struct buf *note, const struct profile *p,
			     const struct count_group *row, struct slice frames)
{
	CLEANUP(map_deinit) struct map listed = { 0 };

	VEC_FOR_EACH (thread, &row->threads)
		if (syscall_says_more(profile_string(p, (*thread)->key.syscall), frames))
			add_name(note, &listed, "in ", p, (*thread)->key.syscall);
	/* A list must not leave out the others, though alone they would need no word. */
	VEC_FOR_EACH (thread, &row->threads)
		if (listed.len)
			add_name(note, &listed, "in ", p, (*thread)->key.syscall);
}

static void add_processes(struct buf *note, const struct profile *p, const struct count_group *row,
			  struct process_variety variety)
{
	CLEANUP(map_deinit) struct map listed = { 0 };
	const struct thread *first = profile_thread(p, row->threads.items[0]->key.thread);

	if (variety.has_several_pids && first->pid &&
	    !process_variety_of(p, row).has_several_pids) {
		begin_part(note);
		buf_format(note, "process %" PRId32 "%s", first->pid,
			   first->process_name ? " " : "");
		buf_add_printable(note, profile_string(p, first->process_name));
	} else if (variety.has_several_pids && variety.has_several_names) {
		VEC_FOR_EACH (thread, &row->threads)
			add_name(note, &listed, "", p,
				 profile_thread(p, (*thread)->key.thread)->process_name);
	}
}

void add_row_note(struct buf *note, const struct profile *p, const struct count_group *row,
		  struct slice frames, struct process_variety variety)
{
	uint64_t runnable = 0;

	add_system_calls(note, p, row, frames);
	add_processes(note, p, row, variety);
	VEC_FOR_EACH (thread, &row->threads)
		runnable = saturating_sum(runnable, (*thread)->runnable_weight);
	if (runnable > row->weight / 100) {
		begin_part(note);
		buf_format(note, "%.0f%% runnable", 100.0 * (double)runnable / (double)row->weight);
	}
	buf_add_text(note, note->len ? ")" : "");
}

size_t count_cpus(const struct count_group *threads)
{
	CLEANUP(map_deinit) struct map cpus = { 0 };

	VEC_FOR_EACH (thread, &threads->threads)
		map_slot(&cpus, (*thread)->cpu_plus_one);
	return map_find(&cpus, 0) ? 0 : cpus.len;
}
