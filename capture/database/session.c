#include "capture/database/session.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_DESCRIPTOR_WORDS 256
#define MAX_WORDS (SESSION_FIELD_COUNT + 1)
#define MAX_SPAN_LEN 512
#define LONGEST_POSSIBLE_STATEMENT (UINT64_C(1) << 31)

/* Scattered words. The kernel's cost is by the piece, so neighbours are read as one span. */
struct gather {
	struct word {
		uint64_t addr;
		uint64_t *value;
		size_t size, span;
	} words[MAX_WORDS];
	struct span {
		uint64_t start, end;
	} spans[MAX_WORDS];
	size_t word_count, span_count;
};

static struct iovec remote_bytes(uint64_t addr, size_t len)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
	return (struct iovec){ (void *)addr, len };
}

static size_t read_pieces(const struct session_source *source, const struct iovec *local,
			  const struct iovec *remote, size_t count)
{
	size_t total = 0;

	if (!source->memory_fd_plus_one && !source->core) {
		ssize_t got = process_vm_readv(source->tid, local, count, remote, count, 0);

		return MAX(got, 0);
	}
	for (size_t i = 0; i < count; i++) {
		uint64_t addr = (uint64_t)remote[i].iov_base;
		void *bytes = local[i].iov_base;
		size_t len = local[i].iov_len;
		ssize_t got =
			source->core
				? (ssize_t)source->core->read(source->core, addr, bytes, len)
				: pread(source->memory_fd_plus_one - 1, bytes, len, (off_t)addr);

		total += MAX(got, 0);
	}
	return total;
}

static size_t read_bytes(const struct session_source *source, uint64_t addr, void *bytes,
			 size_t len)
{
	struct iovec local = { bytes, len }, remote = remote_bytes(addr, len);

	return len ? read_pieces(source, &local, &remote, 1) : 0;
}

static void gather_add(struct gather *gather, uint64_t addr, uint64_t *value, size_t size)
{
	struct span wanted = { addr, addr + size };
	size_t i = 0;

	for (; i < gather->span_count; i++) {
		struct span joined = { MIN(gather->spans[i].start, wanted.start),
				       MAX(gather->spans[i].end, wanted.end) };
		bool wraps =
			wanted.end < wanted.start || gather->spans[i].end < gather->spans[i].start;

		if (!wraps && joined.end - joined.start <= MAX_SPAN_LEN) {
			wanted = joined;
			break;
		}
	}
	gather->spans[i] = wanted;
	gather->span_count = MAX(gather->span_count, i + 1);
	gather->words[gather->word_count++] = (struct word){ addr, value, size, i };
	*value = 0;
}

static bool gather_read(const struct gather *gather, const struct session_source *source)
{
	uint8_t bytes[MAX_WORDS][MAX_SPAN_LEN];
	struct iovec local[MAX_WORDS], remote[MAX_WORDS];
	size_t total = 0;

	for (size_t i = 0; i < gather->span_count; i++) {
		size_t len = gather->spans[i].end - gather->spans[i].start;

		local[i] = (struct iovec){ bytes[i], len };
		remote[i] = remote_bytes(gather->spans[i].start, len);
		total += len;
	}
	if (read_pieces(source, local, remote, gather->span_count) != total)
		return false;
	for (size_t i = 0; i < gather->word_count; i++) {
		const struct word *word = &gather->words[i];

		memcpy(word->value,
		       bytes[word->span] + (word->addr - gather->spans[word->span].start),
		       word->size);
	}
	return true;
}

static uint64_t robust_list_of(pid_t tid)
{
	uint64_t head = 0;
	size_t len;

	return syscall(SYS_get_robust_list, tid, &head, &len) == 0 ? head : 0;
}

/* The descriptor begins at the thread pointer, and its first and third words point at itself. */
uint64_t thread_pointer_distance(pid_t tid)
{
	uint64_t head = robust_list_of(tid), words[MAX_DESCRIPTOR_WORDS];
	size_t count = MAX_DESCRIPTOR_WORDS;
	struct session_source source = { .tid = tid };

	/* What lies before the descriptor need not be mapped. */
	while (head && count &&
	       read_bytes(&source, head - 8 * count, words, 8 * count) != 8 * count)
		count -= 4;
	for (size_t back = 3; head && back <= count; back++) {
		uint64_t addr = head - 8 * back;

		if (words[count - back] == addr && words[count - back + 2] == addr)
			return 8 * back;
	}
	return 0;
}

uint64_t thread_pointer_of(pid_t tid, uint64_t distance)
{
	uint64_t head = robust_list_of(tid);

	return head ? head - distance : 0;
}

static int find_base(const struct session_source *source, uint64_t *base)
{
	struct gather gather = { .word_count = 0 };
	uint64_t self = 0;

	*base = source->bias;
	if (!source->layout->session_slot)
		return 0;
	gather_add(&gather, source->thread_pointer, &self, sizeof(self));
	gather_add(&gather, source->thread_pointer + source->layout->session_slot, base,
		   sizeof(*base));
	if (!source->thread_pointer || !gather_read(&gather, source))
		return -ENOENT;
	if (self != source->thread_pointer)
		return -EINVAL;
	return *base ? 0 : -ENOENT;
}

static bool read_fields(const struct session_source *source, uint64_t base,
			uint64_t fields[SESSION_FIELD_COUNT])
{
	struct gather gather = { .word_count = 0 };
	const struct place *places = source->layout->fields;

	for (size_t i = 0; i < SESSION_FIELD_COUNT; i++) {
		uint64_t addr = base;

		fields[i] = 0;
		if (!places[i].base)
			continue;
		for (size_t load = 0; load + 1 < places[i].loads; load++)
			if (read_bytes(source, addr + places[i].offsets[load], &addr, 8) != 8)
				return false;
		gather_add(&gather, addr + places[i].offsets[places[i].loads - 1], &fields[i],
			   places[i].size);
	}
	if (!gather_read(&gather, source))
		return false;
	for (size_t i = 0; i < SESSION_FIELD_COUNT; i++)
		fields[i] &= places[i].mask ? places[i].mask : UINT64_MAX;
	return true;
}

static bool is_plausible(const struct session_source *source, const struct session *session)
{
	const struct layout *layout = source->layout;
	uint64_t vtable = session->fields[SESSION_VTABLE] - source->bias;

	return (!layout->vtable_end ||
		(vtable >= layout->vtable_start && vtable < layout->vtable_end)) &&
	       session->fields[SESSION_TEXT_LEN] < LONGEST_POSSIBLE_STATEMENT;
}

static void read_text(const struct session_source *source, struct session *session)
{
	bool has_len = source->layout->fields[SESSION_TEXT_LEN].base;
	uint64_t len = has_len ? session->fields[SESSION_TEXT_LEN] : UINT64_MAX;

	session->text_len = 0;
	session->is_cut = session->is_torn = false;
	if (!session->fields[SESSION_TEXT] || !len)
		return;

	size_t wanted = MIN(len, MAX_STATEMENT_LEN);
	size_t got = read_bytes(source, session->fields[SESSION_TEXT], session->text, wanted + 1);

	if (!has_len)
		len = strnlen(session->text, got);
	session->text_len = MIN(MIN(len, wanted), got);
	session->is_cut = len > MAX_STATEMENT_LEN;
	/* Address and length are not stored at once. One of several statements has no NUL. */
	session->is_torn =
		got <= MIN(len, wanted) || (!session->is_cut && (uint8_t)session->text[len] > ' ' &&
					    session->text[len] != ';');
}

int session_read(const struct session_source *source, struct session *session)
{
	int rc = find_base(source, &session->base);

	if (rc < 0)
		return rc;
	if (!read_fields(source, session->base, session->fields) || !is_plausible(source, session))
		return -EINVAL;
	read_text(source, session);
	return 0;
}

/*
 * A server publishes a statement after it has its stamp and its text, and withdraws it before
 * the text is freed. So the text is whole if the same fields were seen before and after it.
 */
bool session_is_unchanged(const struct session_source *source, const struct session *session)
{
	uint64_t base, fields[SESSION_FIELD_COUNT];
	char text[MAX_STATEMENT_LEN];
	size_t len = session->text_len;

	/* A statement may begin or end a transaction, and still be the same. */
	return read_bytes(source, session->fields[SESSION_TEXT], text, len) == len &&
	       memcmp(text, session->text, len) == 0 &&
	       read_fields(source, session->base, fields) &&
	       memcmp(fields, session->fields, SESSION_IN_TRANSACTION * sizeof(*fields)) == 0 &&
	       find_base(source, &base) == 0 && base == session->base;
}
