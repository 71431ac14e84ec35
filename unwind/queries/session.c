#include "unwind/queries/session.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_DESCRIPTOR_WORDS 256
#define MAX_PIECES (SESSION_FIELD_COUNT + 2)
#define LONGEST_POSSIBLE_STATEMENT (UINT64_C(1) << 31)

/* Scattered bytes that one system call reads, in order. */
struct gather {
	struct iovec local[MAX_PIECES], remote[MAX_PIECES];
	size_t count, len;
};

static void gather_add(struct gather *gather, uint64_t addr, void *bytes, size_t len)
{
	if (!len)
		return;
	gather->local[gather->count] = (struct iovec){ bytes, len };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
	gather->remote[gather->count++] = (struct iovec){ (void *)addr, len };
	gather->len += len;
}

static size_t gather_read(const struct gather *gather, pid_t tid)
{
	ssize_t got = process_vm_readv(tid, gather->local, gather->count, gather->remote,
				       gather->count, 0);

	return got < 0 ? 0 : got;
}

static size_t read_bytes(pid_t tid, uint64_t addr, void *bytes, size_t len)
{
	struct gather gather = { .count = 0 };

	gather_add(&gather, addr, bytes, len);
	return gather_read(&gather, tid);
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

	/* What lies before the descriptor need not be mapped. */
	while (head && count && read_bytes(tid, head - 8 * count, words, 8 * count) != 8 * count)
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
	struct gather gather = { .count = 0 };
	uint64_t self = 0;

	*base = source->bias;
	if (!source->layout->session_slot)
		return 0;
	gather_add(&gather, source->thread_pointer, &self, sizeof(self));
	gather_add(&gather, source->thread_pointer + source->layout->session_slot, base,
		   sizeof(*base));
	if (!source->thread_pointer || gather_read(&gather, source->tid) != gather.len)
		return -ENOENT;
	if (self != source->thread_pointer)
		return -EINVAL;
	return *base ? 0 : -ENOENT;
}

/* Adds the fields to what the gather already has, and reads it all. */
static bool read_fields(const struct session_source *source, struct gather *gather, uint64_t base,
			uint64_t fields[SESSION_FIELD_COUNT])
{
	const struct place *places = source->layout->fields;

	for (size_t i = 0; i < SESSION_FIELD_COUNT; i++) {
		uint64_t addr = base;

		fields[i] = 0;
		if (!places[i].base)
			continue;
		for (size_t load = 0; load + 1 < places[i].loads; load++)
			if (read_bytes(source->tid, addr + places[i].offsets[load], &addr, 8) != 8)
				return false;
		gather_add(gather, addr + places[i].offsets[places[i].loads - 1], &fields[i],
			   places[i].size);
	}
	if (gather_read(gather, source->tid) != gather->len)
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
	session->is_cut = false;
	if (!session->fields[SESSION_TEXT] || !len)
		return;

	size_t got = read_bytes(source->tid, session->fields[SESSION_TEXT], session->text,
				MIN(len, sizeof(session->text)));

	session->text_len = has_len ? got : strnlen(session->text, got);
	session->is_cut = has_len ? got < len : session->text_len == got;
}

int session_read(const struct session_source *source, struct session *session)
{
	struct gather gather = { .count = 0 };
	int rc = find_base(source, &session->base);

	if (rc < 0)
		return rc;
	if (!read_fields(source, &gather, session->base, session->fields) ||
	    !is_plausible(source, session))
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
	uint64_t base = session->base, fields[SESSION_FIELD_COUNT];
	struct gather gather = { .count = 0 };
	char text[MAX_STATEMENT_LEN];

	gather_add(&gather, session->fields[SESSION_TEXT], text, session->text_len);
	if (source->layout->session_slot)
		gather_add(&gather, source->thread_pointer + source->layout->session_slot, &base,
			   sizeof(base));
	/* A statement may begin or end a transaction, and still be the same. */
	return read_fields(source, &gather, session->base, fields) && base == session->base &&
	       memcmp(fields, session->fields, SESSION_IN_TRANSACTION * sizeof(*fields)) == 0 &&
	       memcmp(text, session->text, session->text_len) == 0;
}
