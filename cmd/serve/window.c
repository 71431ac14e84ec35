#include "cmd/serve/window.h"

#include "base/clock.h"
#include "samples/pmp/reader.h"
#include "summarize/filter.h"

/* Each segment repeats the names, and the window holds up to one more than it must. */
#define SEGMENTS_A_WINDOW 10
#define LONGEST_SEGMENT_NS (30 * NS_PER_S)
#define LARGEST_SEGMENT (MAX_WINDOW_SIZE / 16)

static void note_time(struct window *w, int64_t time_ns, int64_t duration_ns)
{
	struct stretch *times = &w->open.times;

	times->from_ns = times->to_ns ? MIN(times->from_ns, time_ns) : time_ns;
	times->to_ns = MAX(times->to_ns, time_ns + MAX(duration_ns, 1));
	w->newest_ns = times->to_ns;
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct window *w = CONTAINER_OF(sink, struct window, sink);

	note_time(w, sample->time_ns, sample->duration_ns);
	sink_add(pmp_writer_sink(w->writer), sample);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct window *w = CONTAINER_OF(sink, struct window, sink);

	note_time(w, event->at.time_ns, event->duration_ns);
	sink_add_event(pmp_writer_sink(w->writer), event);
}

static void flush(struct sink *sink)
{
	struct window *w = CONTAINER_OF(sink, struct window, sink);
	int64_t age_ns = monotonic_ns() - w->open.opened_ns;

	if (age_ns >= MIN(w->reach_ns / SEGMENTS_A_WINDOW, LONGEST_SEGMENT_NS) ||
	    w->out.buf.len >= LARGEST_SEGMENT)
		window_set_profile(w, w->profile);
}

void window_init(struct window *window, int64_t reach_ns)
{
	*window = (struct window){ { add, NULL, add_event, flush }, reach_ns };
	output_open_memory(&window->out);
}

void window_deinit(struct window *window)
{
	window_set_profile(window, NULL);
	VEC_FOR_EACH (segment, &window->closed)
		buf_deinit(&segment->bytes);
	VEC_FREE(&window->closed);
	output_abandon(&window->out);
}

size_t window_size(const struct window *window)
{
	size_t size = window->out.buf.len;

	VEC_FOR_EACH (segment, &window->closed)
		size += segment->bytes.len;
	return size;
}

static void drop_oldest(struct window *w)
{
	struct segment *segments = w->closed.items;

	while (segments[0].closed_ns < monotonic_ns() - w->reach_ns ||
	       window_size(w) > MAX_WINDOW_SIZE - LARGEST_SEGMENT) {
		if (w->closed.len == 1)
			break;
		buf_deinit(&segments[0].bytes);
		memmove(segments, segments + 1, --w->closed.len * sizeof(*segments));
	}
}

static void close_segment(struct window *w)
{
	pmp_writer_destroy(w->writer);
	w->writer = NULL;
	if (!w->out.buf.len)
		return;
	buf_add_slice(&w->open.bytes, buf_slice(&w->out.buf));
	buf_clear(&w->out.buf);
	w->open.closed_ns = monotonic_ns();
	VEC_PUSH(&w->closed, w->open);
	drop_oldest(w);
}

void window_set_profile(struct window *window, const struct profile *profile)
{
	close_segment(window);
	window->profile = profile;
	window->open = (struct segment){ .opened_ns = monotonic_ns() };
	if (profile)
		window->writer = pmp_writer_create(profile, &window->out);
}

int read_pmp_bytes(struct slice bytes, struct profile *profile, struct sink *sink,
		   struct error *err)
{
	CLEANUP(input_deinit) struct input input;

	input_init_memory(&input, bytes);
	return bytes.len ? pmp_read(&(struct import){ profile, sink }, &input, "", err) : 0;
}

int window_read(struct window *window, struct stretch times, struct profile *profile,
		struct sink *sink, struct error *err)
{
	struct filter_options options = { .times = { { LIMIT_ABSOLUTE, times.from_ns },
						     { LIMIT_ABSOLUTE, times.to_ns } } };
	CLEANUP(filter_deinit) struct filter cut;
	int rc = 0;

	filter_init(&cut, profile, &options, sink);
	VEC_FOR_EACH (segment, &window->closed)
		if (rc == 0 && stretch_overlap_ns(segment->times, times))
			rc = read_pmp_bytes(buf_slice(&segment->bytes), profile, &cut.sink, err);
	if (rc < 0 || !stretch_overlap_ns(window->open.times, times))
		return rc;
	pmp_writer_sync(window->writer);
	return read_pmp_bytes(buf_slice(&window->out.buf), profile, &cut.sink, err);
}
