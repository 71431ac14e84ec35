/* Writes Trace Event JSON: tracks, their names, and the parts that all events share. */
#pragma once

#include "base/map.h"
#include "base/output.h"
#include "samples/label.h"
#include "samples/sample.h"

/* A row of the viewer. */
struct track {
	int32_t pid, tid;
};

/* Slices that overlap without nesting cannot share a track, so a thread or core may have several.
 */
struct lane {
	struct track track;
	VEC(int64_t) open_ends; /* of the slices that enclose the present, outermost first */
};

struct track_group {
	int32_t pid, own_tid;
	char *name;
	uint32_t order;
	VEC(struct lane) lanes;
};

/* What has tracks of its own only where it would get in another's way. */
enum track_role { ROLE_MAIN, ROLE_SECOND };

struct trace_writer {
	struct output *out;
	struct labeler labeler;
	int64_t zero_ns;	   /* the time that is written as 0 */
	enum track_role span_role; /* which of a core's tracks shows spans and flows */
	uint64_t flow_count;
	struct map group_by_key, named_pids;
	VEC(struct track_group) groups;
	int32_t made_up_ids;
	bool has_events;
};

void trace_writer_deinit(struct trace_writer *w);

/* The same for a thread under each of its names. */
uint64_t thread_key(const struct profile *profile, thread_id id);
/* Groups stay in place until the next is made. A thread's second is for its stacks. */
struct track_group *thread_tracks(struct trace_writer *w, thread_id id, enum track_role role);
/* A core's second is for spans. */
struct track_group *core_tracks(struct trace_writer *w, uint32_t cpu, enum track_role role);
struct track first_track(struct trace_writer *w, struct track_group *group);
/* The first track on which the slice nests. Slices must come by their start, the longer first. */
struct track fitting_track(struct trace_writer *w, struct track_group *group, int64_t start_ns,
			   int64_t end_ns);
/* Adds "NAME TID", as a JSON string. */
void trace_add_thread_name(struct trace_writer *w, thread_id thread);

/* Opens an event's object, up to its name, which the caller adds as a JSON string. */
void trace_begin(struct trace_writer *w, char phase, struct track track, int64_t time_ns);
/* Adds a comma and a member. The second writes microseconds, without loss. */
void trace_add_text(struct trace_writer *w, const char *key, struct slice text);
void trace_add_time(struct trace_writer *w, const char *key, int64_t ns);
/* Closes the object. */
void trace_end(struct trace_writer *w);

/* In perfetto_events.c. Events must come as fitting_track() needs them. */
void trace_write_event(struct trace_writer *w, const struct event *event);
