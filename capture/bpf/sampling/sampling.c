#include "capture/bpf/sampling/sampling.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/embed.h"
#include "capture/bpf/bpf_loader.h"
#include "capture/bpf/sampling/ring_reader.h"
#include "capture/bpf/sampling/statements.h"
#include "capture/process/online_cpus.h"
#include "capture/process/perf_ring.h"

EMBED_FILE(sampling_image, BPF_OBJECTS "/sampling.bpf.o")

#define OLDEST_LINUX "6.1"
#define USUAL_THREAD_LIMIT 32768
#define USUAL_SAMPLE_SIZE (32 * KIB)
#define SMALLEST_RING (4 * MIB)
#define LARGEST_RING (128 * MIB)

struct bpf_stream {
	struct news_stream news;
	struct bpf bpf;
	struct sampling_control *control;
	struct online_cpus cpus;
	VEC(int) clocks;
	struct ring_reader ring_reader;
	int request_fd; /* of the program send_account */
	int64_t read_until_ns;
	uint64_t told_losses;
	uint32_t thread_limit;
};

static struct bpf_stream *bpf_stream_of(struct news_stream *news)
{
	return CONTAINER_OF(news, struct bpf_stream, news);
}

/* The event has no ring of its own, and the program lets none of its samples through. */
static int start_clock(void *context, int cpu)
{
	struct bpf_stream *stream = context;
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = stream->control->period_ns };
	int fd = perf_open(&attr, -1, cpu);

	if (fd < 0)
		return fd == -ENODEV ? 0 : fd;
	VEC_PUSH(&stream->clocks, fd);
	if (descriptor_is_scarce(fd, DESCRIPTOR_ESSENTIAL))
		return -EMFILE;
	if (attr.exclude_kernel)
		return -EACCES;
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF,
		     bpf_program__fd(program_named(stream->bpf, "sample_on_tick"))) < 0
		       ? -errno
		       : 0;
}

static int start_clocks(struct bpf_stream *stream, struct error *err)
{
	int rc = online_cpus_take_new(&stream->cpus, start_clock, stream);

	return rc < 0 ? bpf_loader_explain(-rc, "start a clock on each CPU", err) : 0;
}

static void leave_all(struct news_stream *news)
{
	struct bpf_stream *stream = bpf_stream_of(news);

	VEC_FOR_EACH (fd, &stream->clocks)
		close(*fd);
	stream->clocks.len = 0;
	online_cpus_deinit(&stream->cpus);
	stream->cpus = (struct online_cpus){ 0 };
}

static int follow(struct news_stream *news, pid_t pid, int tasks_fd, struct pids *tids,
		  int64_t period_ns, struct error *err)
{
	struct bpf_stream *stream = bpf_stream_of(news);

	if (stream->control->unaccounted)
		return error_set(err, ENOSPC, "there are more than %u threads",
				 stream->thread_limit);

	int rc = bpf_loader_run(&stream->bpf, "add_target", pid, err);

	if (rc < 0 || stream->clocks.len)
		return rc;
	/* The exit of some may have been lost. */
	ring_reader_drop_quiet(&stream->ring_reader);
	stream->control->period_ns = period_ns;
	return start_clocks(stream, err);
}

/* A new CPU only needs a clock. A full table needs a new stream. */
static int check_coverage(struct news_stream *news, struct error *err)
{
	struct bpf_stream *stream = bpf_stream_of(news);

	if (!stream->clocks.len)
		return 0;
	if (stream->control->unaccounted)
		return error_set(err, ENOSPC, "there are more than %u threads now; making room",
				 stream->thread_limit);
	return start_clocks(stream, err);
}

static void copy_statements(struct news_stream *news, const struct statement_source *source)
{
	struct bpf_stream *stream = bpf_stream_of(news);

	stream->ring_reader.statement_source = source;
	stream->control->statement = statement_places_of(source);
	__atomic_store_n(&stream->control->statement.is_set, true, __ATOMIC_RELEASE);
}

static void copy_goroutines(struct news_stream *news, pid_t pid, const struct go_runtime *go)
{
	const struct go_places places = { .offsets = go->offsets,
					  .goroutine_slot = go_thread_local_offset(go) };

	bpf_map_update_elem(map_fd(bpf_stream_of(news)->bpf, "go_programs"), &pid, &places,
			    BPF_ANY);
}

/* A ring that is filled as fast as it is read would never be found empty. */
static int take_record(void *context, void *bytes, size_t len)
{
	struct bpf_stream *stream = context;
	int64_t time_ns = ring_reader_take(&stream->ring_reader, (struct slice){ bytes, len });

	return time_ns > stream->read_until_ns ? -EAGAIN : 0;
}

static void read_ring(struct bpf_stream *stream, int64_t until_ns)
{
	stream->read_until_ns = until_ns;
	ring_buffer__consume(stream->bpf.ring);
}

static void request_account(void *context, uint32_t key)
{
	struct bpf_stream *stream = context;
	uint64_t argument = key;
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

	bpf_prog_test_run_opts(stream->request_fd, &run);
}

static void read_news(struct news_stream *news, const struct news_reader *reader)
{
	struct bpf_stream *stream = bpf_stream_of(news);

	stream->ring_reader.news_reader = reader;
	read_ring(stream, reader->until_ns);
	ring_reader_request_accounts(&stream->ring_reader, request_account, stream);
	read_ring(stream, monotonic_ns());

	uint64_t lost = __atomic_load_n(&stream->control->lost, __ATOMIC_RELAXED);

	if (lost > stream->told_losses)
		reader->handle(
			reader->context,
			&(struct news){ .kind = NEWS_LOSS, .lost = lost - stream->told_losses });
	stream->told_losses = lost;
}

static void destroy(struct news_stream *news)
{
	struct bpf_stream *stream = bpf_stream_of(news);

	leave_all(news);
	if (stream->control)
		munmap(stream->control, sizeof(*stream->control));
	bpf_loader_close(&stream->bpf);
	ring_reader_deinit(&stream->ring_reader);
	VEC_FREE(&stream->clocks);
	free(stream);
}

/* Room for a second's samples, within reason. */
static size_t size_of_ring(uint32_t hz, size_t cpu_count)
{
	size_t size = SMALLEST_RING;

	while (size < cpu_count * hz * USUAL_SAMPLE_SIZE &&
	       size < MIN(LARGEST_RING, cpu_count * 8 * MIB))
		size *= 2;
	return size;
}

static int load(struct bpf_stream *stream, const struct recorder_options *options,
		struct error *err)
{
	size_t cpu_count = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	size_t ring_size = size_of_ring(options->hz, cpu_count);
	const struct sampling_settings settings = {
		.statement_size = options->queries ? sizeof(struct sampled_statement) : 0
	};
	int rc = bpf_loader_open(&stream->bpf, sampling_image(), err);

	if (rc < 0)
		return rc;
	bpf_map__set_max_entries(bpf_object__find_map_by_name(stream->bpf.object, "ring"),
				 ring_size);
	bpf_map__set_max_entries(bpf_object__find_map_by_name(stream->bpf.object, "threads"),
				 stream->thread_limit);
	bpf_map__set_initial_value(
		bpf_object__find_map_by_name(stream->bpf.object, ".rodata.settings"), &settings,
		sizeof(settings));
	stream->news.capacity = MAX(ring_size / cpu_count / USUAL_SAMPLE_SIZE, 4);
	rc = bpf_loader_load(&stream->bpf, OLDEST_LINUX, err);
	return rc < 0 ? rc : bpf_loader_open_ring(&stream->bpf, take_record, stream, err);
}

static int attach(struct bpf_stream *stream, const struct recorder_options *options,
		  struct error *err)
{
	static const char *const programs[] = {
		"follow_exit",	 "drop_old_id",	   "follow_fork",
		"follow_rename", "follow_mapping", "account_switch"
	};
	void *control = mmap(NULL, sizeof(*stream->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			     map_fd(stream->bpf, "control_page"), 0);
	int rc = 0;

	if (control == MAP_FAILED)
		return bpf_loader_explain(errno, "map a BPF table", err);
	stream->control = control;
	stream->control->follows_children = options->follow_children;
	stream->control->wants_kernel_frames = options->kernel_frames;
	stream->request_fd = bpf_program__fd(program_named(stream->bpf, "send_account"));
	for (size_t i = 0; rc == 0 && i < ARRAY_LEN(programs); i++)
		rc = bpf_loader_attach(&stream->bpf, programs[i], NULL, err);
	return rc;
}

int bpf_stream_create(const struct recorder_options *options, size_t thread_count,
		      struct news_stream **out, struct error *err)
{
	struct bpf_stream *stream = must_alloc(1, sizeof(*stream));

	stream->news = (struct news_stream){ .follow = follow,
					     .leave_all = leave_all,
					     .check_coverage = check_coverage,
					     .copy_statements = copy_statements,
					     .copy_goroutines = copy_goroutines,
					     .read = read_news,
					     .destroy = destroy,
					     .method = CAPTURE_BPF,
					     .has_kernel_frames = true,
					     .may_miss_code = true,
					     .has_shared_clocks = true };
	stream->thread_limit = MAX(USUAL_THREAD_LIMIT, 2 * thread_count);

	int rc = load(stream, options, err);

	if (rc == 0)
		rc = attach(stream, options, err);
	if (rc < 0) {
		destroy(&stream->news);
		return rc;
	}
	*out = &stream->news;
	return 0;
}
