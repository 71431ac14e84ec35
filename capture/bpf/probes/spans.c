#include "capture/bpf/probes/spans.h"

#include "base/clock.h"
#include "base/embed.h"

EMBED_FILE(spans_image, BPF_OBJECTS "/spans.bpf.o")
EMBED_FILE(lean_image, BPF_OBJECTS "/lean_spans.bpf.o")

#define INITIAL_PID_NAMESPACE 0xeffffffc
#define RING_SIZE (8 * MIB)
#define RING_SIZE_WITH_STACKS (32 * MIB)
#define LONGEST_DRAIN_NS (20 * NS_PER_MS)

static struct bpf_map *map_named(const struct spans *spans, const char *name)
{
	return bpf_object__find_map_by_name(spans->bpf.object, name);
}

static bool may_be_lean(const struct spans_options *options)
{
	struct stat namespace;

	for (size_t i = 0; i < options->site_count; i++)
		if (options->sites[i].goroutine_offset)
			return false;
	return !options->settings.copies_stacks && !options->follows_children &&
	       stat("/proc/self/ns/pid", &namespace) == 0 &&
	       namespace.st_ino == INITIAL_PID_NAMESPACE;
}

static int load(struct spans *spans, struct error *err)
{
	const struct spans_options *options = &spans->options;
	bool is_lean = may_be_lean(options);
	int rc = bpf_loader_open(&spans->bpf, is_lean ? lean_image() : spans_image(), err);

	if (rc < 0)
		return rc;
	spans->at_sites = program_named(spans->bpf, "pass_site");
	uprobe_prepare(spans->at_sites);
	if (is_lean)
		uprobe_warm_up();
	else
		bpf_program__set_autoload(program_named(spans->bpf, "at_fork"),
					  options->follows_children);
	bpf_program__set_autoload(program_named(spans->bpf, "at_switch"),
				  options->settings.follows_switches);
	bpf_map__set_initial_value(map_named(spans, ".rodata.settings"), &options->settings,
				   sizeof(options->settings));
	bpf_map__set_max_entries(map_named(spans, "sites"), options->site_count);
	bpf_map__set_max_entries(map_named(spans, "ring"), options->settings.copies_stacks
								   ? RING_SIZE_WITH_STACKS
								   : RING_SIZE);
	return bpf_loader_load(&spans->bpf, UPROBES_OLDEST_LINUX, err);
}

static int take_record(void *context, void *record, size_t len)
{
	struct spans *spans = context;

	spans->options.take(spans->options.context, (struct slice){ record, len });
	return monotonic_ns() > spans->pause_ns ? -EAGAIN : 0;
}

int spans_open(struct spans *spans, const struct spans_options *options, struct error *err)
{
	*spans = (struct spans){ .options = *options };

	int rc = load(spans, err);

	for (uint32_t i = 0; rc == 0 && i < options->site_count; i++)
		if (bpf_map_update_elem(map_fd(spans->bpf, "sites"), &i, &options->sites[i],
					BPF_ANY) < 0)
			rc = bpf_loader_explain(errno, "fill a BPF map", err);
	if (rc == 0)
		rc = bpf_loader_run(&spans->bpf, "control", false, err);
	if (rc == 0)
		rc = bpf_loader_open_ring(&spans->bpf, take_record, spans, err);
	if (rc == 0)
		rc = bpf_loader_attach(&spans->bpf, "at_end", "sched_process_exec", err);
	if (rc == 0)
		rc = bpf_loader_attach(&spans->bpf, "at_end", "sched_process_exit", err);
	if (rc == 0 && options->follows_children)
		rc = bpf_loader_attach(&spans->bpf, "at_fork", "sched_process_fork", err);
	if (rc == 0 && options->settings.follows_switches)
		rc = bpf_loader_attach(&spans->bpf, "at_switch", "sched_switch", err);
	return rc;
}

void spans_add_target(struct spans *spans, pid_t pid)
{
	bpf_map_update_elem(map_fd(spans->bpf, "targets"), &pid, "", BPF_ANY);
}

bool spans_has_target(const struct spans *spans, pid_t pid)
{
	return bpf_map_lookup_elem(map_fd(spans->bpf, "targets"), &pid, &(char){ 0 }) == 0;
}

int spans_switch_on(struct spans *spans, struct error *err)
{
	return bpf_loader_run(&spans->bpf, "control", true, err);
}

void spans_drain(struct spans *spans)
{
	spans->pause_ns = monotonic_ns() + LONGEST_DRAIN_NS;
	ring_buffer__consume(spans->bpf.ring);
}

/* A thread that keeps its CPU makes no switch, so we run the program there as if it did. */
static void end_time_slices(struct spans *spans)
{
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

		bpf_prog_test_run_opts(bpf_program__fd(program_named(spans->bpf, "at_switch")),
				       &run);
	}
}

static void take_open_span(struct spans *spans, const struct nest_key *key, int64_t end_ns)
{
	struct open_span span;
	struct record_header *header = &span.record.header;

	if (bpf_map_lookup_elem(map_fd(spans->bpf, "open_spans"), key, &span) < 0 ||
	    span.is_closed || header->kind != RECORD_SPAN || (int64_t)header->start_ns > end_ns)
		return;
	header->flags = span.landing_ns ? RECORD_UNWOUND : RECORD_OPEN;
	header->duration_ns =
		(span.landing_ns ? span.landing_ns : (__u64)end_ns) - header->start_ns;
	if (header->duration_ns >= spans->options.settings.slower_than_ns)
		spans->options.take(spans->options.context,
				    (struct slice){ (char *)&span.record, sizeof(span.record) });
}

void spans_switch_off(struct spans *spans)
{
	int depths = map_fd(spans->bpf, "depths");
	struct error ignored;
	struct nest_key key;

	if (spans->options.settings.follows_switches)
		end_time_slices(spans);
	bpf_loader_run(&spans->bpf, "control", false, &ignored);

	int64_t end_ns = monotonic_ns();

	spans->pause_ns = INT64_MAX;
	ring_buffer__consume(spans->bpf.ring);
	FOR_EACH_KEY (depths, key) {
		struct nest_key slot = key;
		uint32_t depth = 0;

		bpf_map_lookup_elem(depths, &key, &depth);
		for (; slot.level < depth; slot.level++)
			take_open_span(spans, &slot, end_ns);
	}
}

struct span_losses spans_losses(const struct spans *spans)
{
	struct span_losses losses = { 0 };

	bpf_map_lookup_elem(map_fd(spans->bpf, ".data.losses"), &(uint32_t){ 0 }, &losses);
	return losses;
}
