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
	struct time_interval *times = &w->open.times;

	times->from_ns = times->to_ns ? MIN(times->from_ns, time_ns) : time_ns;
	times->to_ns = MAX(times->to_ns, time_ns + MAX(duration_ns, 1));
	w->newest_ns = times->to_ns;
}

static void add(struct sink *sink, const struct sample *sample)
{
	note_time(CONTAINER_OF(sink, struct window, sink), sample->time_ns, sample->duration_ns);
}

static void add_event(struct sink *sink, const struct event *event)
{
	note_time(CONTAINER_OF(sink, struct window, sink), event->at.time_ns, event->duration_ns);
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
	pmp_writer_end_run(w->writer);
	if (w->out.buf.len) {
		buf_add_slice(&w->open.bytes, buf_slice(&w->out.buf));
		buf_clear(&w->out.buf);
		w->open.closed_ns = monotonic_ns();
		VEC_PUSH(&w->closed, w->open);
		drop_oldest(w);
	}
	w->open = (struct segment){ .opened_ns = monotonic_ns() };
}

static void flush(struct sink *sink)
{
	struct window *w = CONTAINER_OF(sink, struct window, sink);
	int64_t age_ns = monotonic_ns() - w->open.opened_ns;

	if (age_ns >= MIN(w->reach_ns / SEGMENTS_A_WINDOW, LONGEST_SEGMENT_NS) ||
	    w->out.buf.len >= LARGEST_SEGMENT)
		close_segment(w);
}

void window_init(struct window *w, int64_t reach_ns)
{
	*w = (struct window){ .reach_ns = reach_ns, .open.opened_ns = monotonic_ns() };
	profile_init(&w->profile);
	output_open_memory(&w->out);
	w->writer = pmp_writer_create(&w->profile, &w->out);
	w->sink = (struct sink){ .add = add,
				 .add_event = add_event,
				 .flush = flush,
				 .forget_ids = sink_holds_no_ids,
				 .next = pmp_writer_sink(w->writer) };
	w->sink.next->flush = NULL; /* large chunks compress better */
}

void window_deinit(struct window *window)
{
	pmp_writer_destroy(window->writer);
	VEC_FOR_EACH (segment, &window->closed)
		buf_deinit(&segment->bytes);
	VEC_FREE(&window->closed);
	output_abandon(&window->out);
	profile_deinit(&window->profile);
}

void window_empty_profile(struct window *window)
{
	close_segment(window);
	profile_deinit(&window->profile);
	profile_init(&window->profile);
}

int read_pmp_bytes(struct slice bytes, struct profile *profile, struct sink *sink,
		   struct error *err)
{
	CLEANUP(input_deinit) struct input input;

	input_init_memory(&input, bytes);
	return bytes.len ? pmp_read(&(struct import){ .profile = profile, .sink = sink }, &input,
				    "", err)
			 : 0;
}

int window_read(struct window *window, struct time_interval times, struct profile *profile,
		struct sink *sink, struct error *err)
{
	struct filter_options options = {
		.times = { .from = { .kind = LIMIT_ABSOLUTE, .ns = times.from_ns },
			   .to = { .kind = LIMIT_ABSOLUTE, .ns = times.to_ns } }
	};
	CLEANUP(filter_deinit) struct filter cut;
	int rc = 0;

	filter_init(&cut, profile, &options, sink);
	VEC_FOR_EACH (segment, &window->closed)
		if (rc == 0 && time_overlap_ns(segment->times, times))
			rc = read_pmp_bytes(buf_slice(&segment->bytes), profile, &cut.sink, err);
	if (rc < 0 || !time_overlap_ns(window->open.times, times))
		return rc;
	pmp_writer_sync(window->writer);
	return read_pmp_bytes(buf_slice(&window->out.buf), profile, &cut.sink, err);
}
