#include "unwind/symbols/dwarf_lookup.h"

#include <poll.h>
#include <sched.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "unwind/symbols/cache.h"
#include "unwind/symbols/section.h"

#define MAX_LANES 16
#define MAX_REPLY_SIZE (1024 * MIB)
#define RECEIVE_SIZE (64 * KIB)
#define TICKS_PER_S 4
#define MAX_SMALL_SIZE (256 * KIB)
/* A helper frees nothing, so it is replaced after it has read this much. */
#define MAX_PASSING_SIZE (8 * MIB)

/* Lookups run in lanes, one after another in each. */
struct lane {
	struct dwarf_lookup *lookup; /* NULL while the lane is free */
	struct buf request;
	size_t sent;
	int ticks;
	/*
	 * For the lookups that keep no helper. Small files share it: the time for a fork grows with
	 * the number of mapped files, so a fork for each would take quadratic time.
	 */
	struct helper passing;
	size_t passing_size;
};

void dwarf_lookup_deinit(struct dwarf_lookup *lookup)
{
	free(lookup->failure);
	buf_deinit(&lookup->reply);
	*lookup = (struct dwarf_lookup){ 0 };
}

static size_t size_of(const struct dwarf_source *source)
{
	return source->file->size + (source->alt ? source->alt->size : 0);
}

bool dwarf_source_is_small(const struct dwarf_source *source)
{
	return size_of(source) <= MAX_SMALL_SIZE;
}

static struct helper *helper_of(struct lane *lane)
{
	return lane->lookup->kept_helper ? lane->lookup->kept_helper : &lane->passing;
}

static void fail(struct lane *lane, enum lookup_fault fault, struct slice reason)
{
	lane->lookup->failure = must_strndup(reason.ptr, reason.len);
	lane->lookup->fault = fault;
	helper_end(helper_of(lane));
	lane->lookup = NULL;
}

static void begin(struct lane *lane, struct dwarf_lookup *lookup)
{
	struct dwarf_request request = { .source = lookup->source,
					 .addr_count = lookup->batch.len };
	struct error err;

	lane->lookup = lookup;
	lane->sent = lane->ticks = 0;
	buf_clear(&lane->request);
	buf_add(&lane->request, &request, sizeof(request));
	buf_add(&lane->request, lookup->batch.elf_addrs, lookup->batch.len * sizeof(uint64_t));
	if (!helper_of(lane)->pid && dwarf_helper_start(helper_of(lane), lookup->source, &err) < 0)
		fail(lane, LOOKUP_OTHER_FAULT, slice_of(err.message));
}

/* The helper may have been subverted, so it gets no file but one with split DWARF. */
static void send_split_file(struct lane *lane, const char *path, bool is_in_root)
{
	struct binary *b =
		debug_file_open(is_in_root ? lane->lookup->source->binary->root_fd : -1, path);
	union descriptor_message control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
							 .cmsg_level = SOL_SOCKET,
							 .cmsg_type = SCM_RIGHTS } };
	struct msghdr response = { .msg_iov = &(struct iovec){ .iov_base = "", .iov_len = 1 },
				   .msg_iovlen = 1 };

	if (b && debug_section_exists(b, ".debug_info.dwo")) {
		memcpy(CMSG_DATA(&control.header), &b->fd, sizeof(b->fd));
		response.msg_control = &control;
		response.msg_controllen = sizeof(control);
	}
	sendmsg(helper_of(lane)->socket, &response, MSG_DONTWAIT | MSG_NOSIGNAL);
	binary_destroy(b);
}

static void succeed(struct lane *lane, struct slice records)
{
	const struct dwarf_source *source = lane->lookup->source;

	lane->lookup->records = records;
	if (!lane->lookup->kept_helper) {
		lane->passing_size += size_of(source);
		if (!dwarf_source_is_small(source) || lane->passing_size > MAX_PASSING_SIZE) {
			dwarf_helper_finish(&lane->passing, source);
			lane->passing_size = 0;
		}
	}
	lane->lookup = NULL;
}

static void handle_reply_if_whole(struct lane *lane)
{
	struct dwarf_lookup *lookup = lane->lookup;
	struct cursor c = cursor_over(lookup->reply.data, lookup->reply.len);
	uint64_t len = cursor_uint(&c, sizeof(len));

	if (len > MAX_REPLY_SIZE) {
		fail(lane, LOOKUP_OTHER_FAULT, slice_of("it is damaged"));
		return;
	}
	if (c.failed || cursor_left(&c) < len)
		return;
	lookup->flags = cursor_uint(&c, 1);

	struct slice content = cursor_slice(&c, cursor_left(&c));

	if (lookup->flags & REPLY_WANTS_FILE) {
		send_split_file(lane, content.ptr, lookup->flags & REPLY_IN_ROOT);
		buf_clear(&lookup->reply);
	} else if (lookup->flags & REPLY_FAILURE) {
		fail(lane, LOOKUP_OTHER_FAULT, content);
	} else {
		succeed(lane, content);
	}
}

static bool is_sending(const struct lane *lane)
{
	return lane->sent < lane->request.len;
}

static void transfer(struct lane *lane)
{
	int socket = helper_of(lane)->socket;
	char received[RECEIVE_SIZE];
	ssize_t count = is_sending(lane)
				? send(socket, lane->request.data + lane->sent,
				       lane->request.len - lane->sent, MSG_DONTWAIT | MSG_NOSIGNAL)
				: recv(socket, received, sizeof(received), MSG_DONTWAIT);

	if (count < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (count <= 0) {
		fail(lane, LOOKUP_CRASHED, slice_of("its reader crashed or was killed"));
	} else if (is_sending(lane)) {
		lane->sent += count;
	} else {
		buf_add(&lane->lookup->reply, received, count);
		handle_reply_if_whole(lane);
	}
}

static void count_tick(struct lane *lane, int patience_s)
{
	if (++lane->ticks / TICKS_PER_S >= patience_s)
		fail(lane, LOOKUP_OTHER_FAULT, slice_of("reading it takes too long"));
	else if (lane->lookup->source->uses_cache &&
		 helper_is_stuck(helper_of(lane), CACHE_PATIENCE_NS))
		fail(lane, LOOKUP_STUCK_ON_CACHE, slice_of("the disk does not answer"));
}

static void wait_for_progress(struct lane *lanes, size_t count, int64_t *last_tick_ns,
			      const struct symbol_options *options)
{
	int wait_ms = options->meanwhile ? options->meanwhile(options->context) : 1000;
	struct pollfd waits[MAX_LANES];

	for (size_t i = 0; i < count; i++)
		waits[i] =
			(struct pollfd){ .fd = lanes[i].lookup ? helper_of(&lanes[i])->socket : -1,
					 .events = is_sending(&lanes[i]) ? POLLOUT : POLLIN };
	poll(waits, count, MIN(wait_ms, 1000 / TICKS_PER_S));

	/* Ticks are counted one by one, so that the time spent suspended by Ctrl-Z is only one. */
	bool has_ticked = monotonic_ns() - *last_tick_ns >= NS_PER_S / TICKS_PER_S;

	if (has_ticked)
		*last_tick_ns = monotonic_ns();
	for (size_t i = 0; i < count; i++) {
		if (waits[i].revents)
			transfer(&lanes[i]);
		if (has_ticked && lanes[i].lookup)
			count_tick(&lanes[i], options->patience_s);
	}
}

size_t dwarf_lookup_lanes(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return MAX_LANES; /* more CPUs than the set holds */
	return MIN(CPU_COUNT(&cpus), MAX_LANES);
}

static int largest_first(const void *left, const void *right)
{
	const struct dwarf_lookup *const *a = left, *const *b = right;

	return COMPARE(size_of((*b)->source), size_of((*a)->source));
}

void dwarf_lookups_run(struct dwarf_lookup **lookups, size_t count,
		       const struct symbol_options *options)
{
	struct lane lanes[MAX_LANES] = { 0 };
	size_t used = count ? MIN(count, dwarf_lookup_lanes()) : 0, next = 0;
	int64_t last_tick_ns = monotonic_ns();

	vec_sort(lookups, count, sizeof(struct dwarf_lookup *), largest_first);
	for (bool is_busy = true; is_busy;) {
		is_busy = false;
		for (struct lane *lane = lanes; lane < lanes + used; lane++) {
			while (!lane->lookup && next < count)
				begin(lane, lookups[next++]);
			is_busy |= lane->lookup != NULL;
		}
		if (is_busy)
			wait_for_progress(lanes, used, &last_tick_ns, options);
	}
	for (struct lane *lane = lanes; lane < lanes + used; lane++) {
		helper_end(&lane->passing);
		buf_deinit(&lane->request);
	}
}
