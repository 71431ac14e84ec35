#include "capture/record/perf_stream.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/kernel.h"
#include "base/map.h"
#include "base/vec.h"
#include "capture/process/online_cpus.h"
#include "capture/process/perf_ring.h"

#define SMALLEST_RING (256 * KIB)
#define USUAL_RING (4 * MIB)
#define LARGEST_RING (32 * MIB)
#define ALL_RINGS (128 * MIB)
#define MAX_LISTINGS 3

struct cpu_ring {
	int cpu;
	int fd; /* of an idle event on ourselves, so that the ring outlives every target */
	struct perf_ring ring;
	int64_t next_ns; /* the time of its oldest record */
};

struct perf_stream {
	struct news_stream news;
	bool follow_processes;
	struct online_cpus cpus;
	VEC(struct cpu_ring) rings;
	VEC(struct cpu_ring *) heap; /* those with records, the oldest first */
	VEC(int) events;
	struct buf scratch;
};

static struct perf_stream *perf_stream_of(struct news_stream *news)
{
	return CONTAINER_OF(news, struct perf_stream, news);
}

static int explain(int rc, struct error *err)
{
	CLEANUP(buf_deinit) struct buf level = { 0 };

	if (rc == -EMFILE || rc == -ENFILE)
		return error_set(
			err, -rc,
			"perf needs a descriptor for each thread on each CPU; raise ulimit -n");
	if (rc == -EACCES &&
	    buf_read_file(&level, AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", KIB) == 0)
		return error_set(
			err, EACCES,
			"perf is not allowed (kernel.perf_event_paranoid is %.*s); run as root",
			SLICE_ARGS(slice_trim(buf_slice(&level))));
	if (rc == -EPERM || rc == -ENOSYS)
		return error_system(err, -rc, "perf is not allowed, as in a container by default");
	return error_system(err, -rc, "cannot use perf");
}

static int open_ring_owner(void *context, int cpu)
{
	struct perf_stream *stream = context;
	struct perf_event_attr attr = perf_sampling_attr(0);

	attr.config = PERF_COUNT_SW_DUMMY;
	attr.disabled = true;

	int fd = perf_open(&attr, 0, cpu);

	if (fd < 0)
		return fd;
	VEC_PUSH(&stream->rings, { .cpu = cpu, .fd = fd });
	stream->news.kernel_is_unsampled = attr.exclude_kernel;
	return 0;
}

static int open_ring_owners(struct perf_stream *stream)
{
	int rc = online_cpus_take_new(&stream->cpus, open_ring_owner, stream);

	return rc == 0 && !stream->rings.len ? -ENODEV : rc;
}

static int map_rings(struct perf_stream *stream, size_t size)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < stream->rings.len; i++)
		rc = perf_ring_map(&stream->rings.items[i].ring, stream->rings.items[i].fd, size);
	if (rc < 0)
		VEC_FOR_EACH (each, &stream->rings)
			perf_ring_unmap(&each->ring);
	return rc;
}

/* Room for a second's samples, within reason and within what we may lock. */
static int map_largest_rings(struct perf_stream *stream, uint32_t hz, struct error *err)
{
	size_t size = USUAL_RING;
	int rc;

	while (size < hz * PERF_SAMPLE_SIZE && size < LARGEST_RING)
		size *= 2;
	while (size * stream->rings.len > ALL_RINGS && size > 2 * SMALLEST_RING)
		size /= 2;
	while ((rc = map_rings(stream, size)) < 0 && size > SMALLEST_RING)
		size /= 2;
	return rc < 0 ? error_system(err, -rc, "cannot lock memory for perf; see ulimit -l") : 0;
}

static int take_new_cpus(struct news_stream *news, struct error *err)
{
	struct perf_stream *stream = perf_stream_of(news);
	size_t before = stream->rings.len, kept = before;
	int rc = open_ring_owners(stream);

	for (size_t i = before; i < stream->rings.len; i++) {
		struct cpu_ring each = stream->rings.items[i];
		int mapped = perf_ring_map(&each.ring, each.fd, stream->rings.items[0].ring.size);

		if (mapped == 0) {
			stream->rings.items[kept++] = each;
		} else {
			rc = mapped;
			close(each.fd);
		}
	}
	stream->rings.len = kept;
	return rc < 0 ? error_system(err, -rc, "cannot sample a CPU that has come online")
		      : (int)(kept - before);
}

static void leave_all(struct news_stream *news)
{
	struct perf_stream *stream = perf_stream_of(news);

	VEC_FOR_EACH (fd, &stream->events)
		close(*fd);
	stream->events.len = 0;
}

static void destroy(struct news_stream *news)
{
	struct perf_stream *stream = perf_stream_of(news);

	leave_all(news);
	VEC_FOR_EACH (each, &stream->rings) {
		perf_ring_unmap(&each->ring);
		close(each->fd);
	}
	online_cpus_deinit(&stream->cpus);
	VEC_FREE(&stream->rings);
	VEC_FREE(&stream->heap);
	VEC_FREE(&stream->events);
	buf_deinit(&stream->scratch);
	free(stream);
}

static int open_event(struct perf_stream *stream, pid_t tid, int cpu, int64_t period_ns)
{
	struct perf_event_attr attr = perf_sampling_attr(period_ns);

	attr.exclude_kernel = stream->news.kernel_is_unsampled;
	attr.inherit = attr.context_switch = attr.task = true;
	attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = true;
	if (!stream->follow_processes)
		perf_attr_set_flag(&attr, PERF_ATTR_INHERIT_THREAD);

	int fd = perf_open(&attr, tid, cpu);

	if (fd != -EINVAL || stream->follow_processes)
		return fd;
	stream->follow_processes = true; /* before Linux 5.13 there is no choice */
	return open_event(stream, tid, cpu, period_ns);
}

static int add_thread(struct perf_stream *stream, pid_t tid, int64_t period_ns, struct error *err)
{
	VEC_FOR_EACH (each, &stream->rings) {
		int fd = open_event(stream, tid, each->cpu, period_ns);

		if (fd == -ENODEV)
			continue;
		if (fd < 0)
			return explain(fd, err);
		VEC_PUSH(&stream->events, fd);
		if (descriptor_is_scarce(fd, DESCRIPTOR_ESSENTIAL))
			return explain(-EMFILE, err);
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, each->fd) < 0)
			return explain(errno == ENODEV ? -ESRCH : -errno, err);
	}
	return 0;
}

/*
 * A thread that starts meanwhile inherits events only if its parent has them already, and nothing
 * tells which. So the threads are listed again, and a few may be covered twice.
 */
static int follow(struct news_stream *news, pid_t pid, int tasks_fd, struct pids *tids,
		  int64_t period_ns, struct error *err)
{
	CLEANUP(map_deinit) struct map covered = { 0 };

	for (int listings = 1;; listings++) {
		size_t before = covered.len;

		VEC_FOR_EACH (tid, &tids->list) {
			int rc = map_find(&covered, *tid)
					 ? 0
					 : add_thread(perf_stream_of(news), *tid, period_ns, err);

			if (rc < 0 && rc != -ESRCH)
				return rc;
			map_slot(&covered, *tid);
		}
		if (covered.len == before || listings == MAX_LISTINGS)
			return 0;
		list_pids(tasks_fd, tids);
	}
}

static int sample_once(struct news_stream *news, pid_t tid, uint32_t cpu)
{
	struct perf_stream *stream = perf_stream_of(news);
	struct perf_event_attr attr = perf_sampling_attr(PERF_AT_ONCE_NS);

	attr.exclude_kernel = stream->news.kernel_is_unsampled;
	attr.disabled = true;
	VEC_FOR_EACH (each, &stream->rings) {
		int fd = each->cpu == (int)cpu ? perf_open(&attr, tid, each->cpu) : -1;

		if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, each->fd) == 0 &&
		    ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0)
			return fd;
		close_indirect(&fd);
	}
	return -ESRCH;
}

static pid_t take_id(struct cursor *c)
{
	return (pid_t)cursor_uint(c, sizeof(uint32_t));
}

static void take_ids(struct cursor *c, struct news *news)
{
	news->pid = take_id(c);
	news->tid = take_id(c);
}

static struct slice take_text(struct cursor *c)
{
	struct slice rest = cursor_slice(c, cursor_left(c));

	return slice_take_until(&rest, '\0');
}

static void take_task(struct cursor *c, struct news *news)
{
	news->pid = take_id(c);
	news->parent.pid = take_id(c);
	news->tid = take_id(c);
	news->parent.tid = take_id(c);
}

static void take_mapping(struct cursor *c, struct news *news)
{
	take_ids(c, news);
	news->mapping.start = cursor_uint(c, 8);
	news->mapping.len = cursor_uint(c, 8);
	news->mapping.file_off = cursor_uint(c, 8);

	unsigned major = cursor_uint(c, 4), minor = cursor_uint(c, 4);

	news->mapping.device = makedev(major, minor);
	news->mapping.inode = cursor_uint(c, 8);
	cursor_take(c, 16); /* the inode's generation, protection and flags */
	news->text = take_text(c);
}

static enum news_kind kind_of_switch(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return NEWS_SWITCH_IN;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? NEWS_PREEMPTED : NEWS_FELL_ASLEEP;
}

static bool parse(const struct perf_event_header *header, struct cursor *c, struct news *news,
		  struct snapshot *snapshot)
{
	switch (header->type) {
	case PERF_RECORD_SWITCH:
		news->kind = kind_of_switch(header->misc);
		take_ids(c, news);
		break;
	case PERF_RECORD_SAMPLE:
		news->kind = NEWS_SAMPLE;
		take_ids(c, news);
		cursor_take(c, sizeof(news->time_ns));
		if (c->failed)
			return false;
		news->sample = (struct sample_news){ .error = perf_read_snapshot(c, snapshot),
						     .snapshot = snapshot };
		return true;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		news->kind = header->type == PERF_RECORD_FORK ? NEWS_FORK : NEWS_EXIT;
		take_task(c, news);
		break;
	case PERF_RECORD_COMM:
		news->kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? NEWS_EXEC : NEWS_RENAME;
		take_ids(c, news);
		news->text = take_text(c);
		break;
	case PERF_RECORD_MMAP2:
		news->kind = NEWS_CODE_MAPPED;
		take_mapping(c, news);
		break;
	case PERF_RECORD_LOST:
		news->kind = NEWS_LOSS;
		cursor_take(c, sizeof(uint64_t)); /* the event's id */
		news->lost = cursor_uint(c, 8);
		break;
	default:
		return false;
	}
	return !c->failed;
}

static void sift_down(struct perf_stream *stream, size_t at)
{
	struct cpu_ring **heap = stream->heap.items;

	for (size_t child; (child = 2 * at + 1) < stream->heap.len; at = child) {
		struct cpu_ring *parent = heap[at];

		if (child + 1 < stream->heap.len && heap[child + 1]->next_ns < heap[child]->next_ns)
			child++;
		if (parent->next_ns <= heap[child]->next_ns)
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

/* A later record stays for the next read: what led up to it may be missing from other rings. */
static bool has_record(struct cpu_ring *each, int64_t until_ns)
{
	return perf_ring_peek(&each->ring, &each->next_ns) && each->next_ns <= until_ns;
}

static void read_news(struct news_stream *news_stream, const struct news_reader *reader)
{
	struct perf_stream *stream = perf_stream_of(news_stream);
	int64_t until_ns = reader->until_ns;
	struct snapshot snapshot;

	VEC_FOR_EACH (each, &stream->rings) {
		perf_ring_sync(&each->ring);
		if (has_record(each, until_ns))
			VEC_PUSH(&stream->heap, each);
	}
	for (size_t i = stream->heap.len / 2; i-- > 0;)
		sift_down(stream, i);
	while (stream->heap.len) {
		struct cpu_ring *oldest = stream->heap.items[0];
		struct perf_event_header header;
		struct cursor record = perf_ring_take(&oldest->ring, &header, &stream->scratch);
		struct news news = { .time_ns = oldest->next_ns, .cpu = oldest->cpu };

		if (parse(&header, &record, &news, &snapshot))
			reader->handle(reader->context, &news);
		if (header.type == PERF_RECORD_SAMPLE)
			perf_ring_sync(&oldest->ring);
		if (!has_record(oldest, until_ns)) {
			perf_ring_sync(&oldest->ring);
			stream->heap.items[0] = stream->heap.items[--stream->heap.len];
		}
		sift_down(stream, 0);
	}
}

int perf_stream_create(const struct recorder_options *options, struct news_stream **out,
		       struct error *err)
{
	struct perf_stream *stream = must_alloc(1, sizeof(*stream));

	stream->news = (struct news_stream){ .follow = follow,
					     .leave_all = leave_all,
					     .check_coverage = take_new_cpus,
					     .sample_once = sample_once,
					     .read = read_news,
					     .destroy = destroy,
					     .method = CAPTURE_PERF };
	stream->follow_processes = options->follow_children;

	int rc = open_ring_owners(stream);

	rc = rc < 0 ? explain(rc, err) : map_largest_rings(stream, options->hz, err);
	if (rc < 0) {
		destroy(&stream->news);
		return rc;
	}
	stream->news.capacity = stream->rings.items[0].ring.size / PERF_SAMPLE_SIZE;
	*out = &stream->news;
	return 0;
}
