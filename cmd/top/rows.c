#include "cmd/top/rows.h"

#include <inttypes.h>

#define READINGS_A_PROFILE 30

static void add_label(struct buf *text, const struct profile *p, string_id label)
{
	buf_add_text(text, text->len ? " < " : "");
	buf_add_slice(text, profile_string(p, label));
}

static string_id stack_text(struct rows *rows, stack_id stack)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	struct named_profile *named = &rows->named;
	uint64_t *text_plus_one = map_slot(&rows->stack_text_plus_one, stack);

	if (!*text_plus_one) {
		add_label(&text, &named->profile, kernel_frames_text(&named->labeler, stack));
		fold_stack(&named->labeler, named->rules, stack, &rows->folded);
		VEC_FOR_EACH (label, &rows->folded.labels)
			add_label(&text, &named->profile, *label);
		*text_plus_one = profile_add_string(&named->profile, buf_slice(&text)) + 1;
	}
	return *text_plus_one - 1;
}

/* The innermost that has a name and is no part of a wait. Labels in brackets are not names. */
static string_id function_name(struct rows *rows, stack_id stack)
{
	struct named_profile *named = &rows->named;

	fold_stack(&named->labeler, named->rules, stack, &rows->folded);
	VEC_FOR_EACH (label, &rows->folded.labels)
		if (profile_text(&named->profile, *label)[0] != '[')
			return *label;
	return rows->folded.labels.len ? rows->folded.labels.items[0]
				       : profile_add_text(&named->profile, "[no frame]");
}

static string_id thread_name(struct profile *p, const struct sample *sample)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	const struct thread *thread = profile_thread(p, sample->thread);

	buf_format(&text, "%" PRId32 " %s", thread->tid, profile_text(p, thread->name));
	if (sample->connection_id)
		buf_format(&text, ", connection %" PRIu64, sample->connection_id);
	return profile_add_string(p, buf_slice(&text));
}

static string_id row_name(struct rows *rows, const struct sample *sample)
{
	if (rows->view->table == TABLE_STATEMENTS)
		return statement_row_name(&rows->named.profile, sample);
	if (rows->view->table == TABLE_THREADS)
		return thread_name(&rows->named.profile, sample);

	uint64_t *name_plus_one = map_slot(&rows->name_plus_one, sample->stack);

	if (!*name_plus_one)
		*name_plus_one = function_name(rows, sample->stack) + 1;
	return *name_plus_one - 1;
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct rows *rows = CONTAINER_OF(sink, struct rows, sink);
	struct profile *p = &rows->named.profile;
	const struct view *view = rows->view;
	enum activity kind = sample_activity(p, rows->named.rules, sample);

	if (kind == ACTIVITY_IDLE)
		return;

	string_id name = row_name(rows, sample);

	if (view->shows_stacks && !slice_is(profile_string(p, name), buf_text(&view->selected)))
		return;
	if (view->shows_stacks)
		name = stack_text(rows, sample->stack);
	if (strcasestr(profile_text(p, name), buf_text(&view->filter)))
		load_table_add(&rows->table, p, name, kind, (double)sample->duration_ns);
}

void rows_init(struct rows *rows, const struct rule_settings *rule_settings)
{
	*rows = (struct rows){ .sink.add = add, .rule_settings = rule_settings };
	named_profile_init(&rows->named, rule_settings);
}

void rows_deinit(struct rows *rows)
{
	load_table_deinit(&rows->table);
	named_profile_deinit(&rows->named);
	map_deinit(&rows->name_plus_one);
	map_deinit(&rows->stack_text_plus_one);
	VEC_FREE(&rows->folded.labels);
}

void rows_read(struct rows *rows, struct window *window, struct time_interval times,
	       const struct view *view)
{
	struct error no_samples;

	if (++rows->readings > READINGS_A_PROFILE) {
		rows_deinit(rows);
		rows_init(rows, rows->rule_settings);
	}
	load_table_deinit(&rows->table);
	rows->view = view;
	window_read(window, times, &rows->named.profile, &rows->sink, &no_samples);
	load_table_sort(&rows->table, view->order);
}
