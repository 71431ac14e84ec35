#include "summarize/report/perfetto_tracks.h"

#include "base/json.h"

/* Ids for what is no process or thread, far above the kernel's, which end at 2^22. */
#define CORES_PID 2000000000
#define UNKNOWN_PID (CORES_PID + 1)
#define FIRST_MADE_UP_TID (CORES_PID + 2)

void trace_writer_deinit(struct trace_writer *w)
{
	VEC_FOR_EACH (group, &w->groups) {
		VEC_FOR_EACH (lane, &group->lanes)
			VEC_FREE(&lane->open_ends);
		VEC_FREE(&group->lanes);
		free(group->name);
	}
	VEC_FREE(&w->groups);
	map_deinit(&w->group_by_key);
	map_deinit(&w->named_pids);
	labeler_deinit(&w->labeler);
}

/* printf would take most of the report's time. */
static void add_decimal(struct buf *out, uint64_t value, size_t least_digits)
{
	char digits[20];
	size_t len = 0;

	for (; value || len < least_digits; value /= 10)
		digits[sizeof(digits) - ++len] = (char)('0' + value % 10);
	buf_add(out, digits + sizeof(digits) - len, len);
}

static void add_key(struct buf *out, const char *key)
{
	buf_add_text(out, ",\"");
	buf_add_text(out, key);
	buf_add_text(out, "\":");
}

void trace_add_time(struct trace_writer *w, const char *key, int64_t ns)
{
	add_key(&w->out->buf, key);
	add_decimal(&w->out->buf, ns / 1000, 1);
	if (ns % 1000) {
		buf_add_char(&w->out->buf, '.');
		add_decimal(&w->out->buf, ns % 1000, 3);
	}
}

void trace_add_text(struct trace_writer *w, const char *key, struct slice text)
{
	add_key(&w->out->buf, key);
	json_add_string(&w->out->buf, text);
}

void trace_begin(struct trace_writer *w, char phase, struct track track, int64_t time_ns)
{
	struct buf *out = &w->out->buf;

	buf_add_text(out, w->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	w->has_events = true;
	buf_add_char(out, phase);
	buf_add_text(out, "\",\"pid\":");
	add_decimal(out, track.pid, 1);
	add_key(out, "tid");
	add_decimal(out, track.tid, 1);
	trace_add_time(w, "ts", time_ns - w->zero_ns);
	add_key(out, "name");
}

void trace_end(struct trace_writer *w)
{
	buf_add_char(&w->out->buf, '}');
	output_drain(w->out);
}

static void write_name(struct trace_writer *w, const char *what, struct track track,
		       const char *name)
{
	trace_begin(w, 'M', track, w->zero_ns);
	buf_format(&w->out->buf, "\"%s\",\"cat\":\"__metadata\",\"args\":{\"name\":", what);
	json_add_string(&w->out->buf, slice_of(name));
	buf_add_char(&w->out->buf, '}');
	trace_end(w);
}

static void name_process(struct trace_writer *w, int32_t pid, const char *name)
{
	if (!(*map_slot(&w->named_pids, pid))++)
		write_name(w, "process_name", (struct track){ .pid = pid, .tid = pid }, name);
}

static struct lane *add_lane(struct trace_writer *w, struct track_group *group)
{
	size_t index = group->lanes.len;
	struct track track = { .pid = group->pid, .tid = group->own_tid };
	AUTO_FREE char *name =
		index ? must_format("%s #%zu", group->name, index + 1) : must_strdup(group->name);

	if (index || !track.tid)
		track.tid = FIRST_MADE_UP_TID + w->made_up_ids++;
	write_name(w, "thread_name", track, name);
	trace_begin(w, 'M', track, w->zero_ns);
	buf_format(&w->out->buf,
		   "\"thread_sort_index\",\"cat\":\"__metadata\",\"args\":{\"sort_index\":%u}",
		   group->order);
	trace_end(w);
	VEC_PUSH(&group->lanes, { .track = track });
	return &group->lanes.items[index];
}

uint64_t thread_key(const struct profile *profile, thread_id id)
{
	const struct thread *thread = profile_thread(profile, id);

	if (thread->tid <= 0)
		return (uint64_t)1 << 31 | id;
	return (uint64_t)MAX(thread->pid, 0) << 32 | (uint32_t)thread->tid;
}

static char *thread_title(const struct profile *profile, thread_id id)
{
	const struct thread *thread = profile_thread(profile, id);
	const char *name = thread->name ? profile_text(profile, thread->name) : "thread";

	return thread->tid ? must_format("%s %d", name, thread->tid) : must_strdup(name);
}

void trace_add_thread_name(struct trace_writer *w, thread_id thread)
{
	AUTO_FREE char *title = thread_title(w->labeler.profile, thread);

	json_add_string(&w->out->buf, slice_of(title));
}

struct track_group *thread_tracks(struct trace_writer *w, thread_id id, enum track_role role)
{
	const struct profile *profile = w->labeler.profile;
	uint64_t *index_plus_one =
		map_slot(&w->group_by_key, thread_key(profile, id) | (uint64_t)role << 63);

	if (!*index_plus_one) {
		const struct thread *thread = profile_thread(profile, id);
		string_id program =
			thread->process_name ? thread->process_name : profile->origin.command;
		AUTO_FREE char *title = thread_title(profile, id);
		const char *name = thread->name ? profile_text(profile, thread->name) : title;
		struct track_group group = {
			.pid = thread->pid > 0 ? thread->pid : UNKNOWN_PID,
			.own_tid = role == ROLE_MAIN ? MAX(thread->tid, 0) : 0,
			/* Viewers add the tid, which on a second track is not the thread's. */
			.name = role == ROLE_MAIN ? must_strdup(name)
						  : must_format("%s (stacks)", title),
			.order = MAX(thread->tid, 0),
		};

		name_process(w, group.pid, program ? profile_text(profile, program) : "Threads");
		VEC_PUSH(&w->groups, group);
		*index_plus_one = w->groups.len;
	}
	return &w->groups.items[*index_plus_one - 1];
}

struct track_group *core_tracks(struct trace_writer *w, uint32_t cpu, enum track_role role)
{
	/* No thread's key has both a pid and bit 31. */
	uint64_t key = (uint64_t)(role + 1) << 32 | 1U << 31 | cpu;
	uint64_t *index_plus_one = map_slot(&w->group_by_key, key);

	if (!*index_plus_one) {
		char *name = must_format("CPU %u%s", cpu, role == ROLE_MAIN ? "" : " (spans)");

		name_process(w, CORES_PID, "CPUs");
		VEC_PUSH(&w->groups, { .pid = CORES_PID, .name = name, .order = cpu });
		*index_plus_one = w->groups.len;
	}
	return &w->groups.items[*index_plus_one - 1];
}

struct track first_track(struct trace_writer *w, struct track_group *group)
{
	return (group->lanes.len ? group->lanes.items : add_lane(w, group))->track;
}

static bool nests(struct lane *lane, int64_t start_ns, int64_t end_ns)
{
	while (lane->open_ends.len && lane->open_ends.items[lane->open_ends.len - 1] <= start_ns)
		lane->open_ends.len--;
	return !lane->open_ends.len || lane->open_ends.items[lane->open_ends.len - 1] >= end_ns;
}

struct track fitting_track(struct trace_writer *w, struct track_group *group, int64_t start_ns,
			   int64_t end_ns)
{
	size_t index = 0;

	while (index < group->lanes.len && !nests(&group->lanes.items[index], start_ns, end_ns))
		index++;

	struct lane *lane =
		index < group->lanes.len ? &group->lanes.items[index] : add_lane(w, group);

	VEC_PUSH(&lane->open_ends, end_ns);
	return lane->track;
}
