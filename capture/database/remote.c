#include "capture/database/remote.h"

#include <sys/uio.h>
#include <unistd.h>

#define PIECES_PER_CALL 256
/* The kernel's cost is by the piece, so neighbours are read as one. */
#define MAX_SPAN_LEN 768

/* Returns how many pieces it has dealt with. The kernel stops at the first that it cannot read. */
static size_t read_live(pid_t tid, struct remote_piece *pieces, size_t count)
{
	struct iovec local[PIECES_PER_CALL], other[PIECES_PER_CALL];

	if (!count)
		return 0;
	count = MIN(count, PIECES_PER_CALL);
	for (size_t i = 0; i < count; i++) {
		local[i] = (struct iovec){ .iov_base = pieces[i].bytes, .iov_len = pieces[i].len };
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
		other[i].iov_base = (void *)pieces[i].addr;
		other[i].iov_len = pieces[i].len;
	}

	ssize_t got = process_vm_readv(tid, local, count, other, count, 0);
	size_t left = MAX(got, 0);

	for (size_t i = 0; i < count; i++) {
		pieces[i].got = MIN(left, pieces[i].len);
		left -= pieces[i].got;
		if (pieces[i].got < pieces[i].len)
			return i + 1;
	}
	return count;
}

static size_t read_constant(const struct remote *remote, const struct remote_piece *piece)
{
	uint64_t elf_addr = piece->addr - remote->bias;
	struct slice bytes = binary_bytes_at(remote->program, elf_addr);

	VEC_FOR_EACH (segment, &remote->program->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    elf_addr - segment->p_vaddr < segment->p_memsz)
			return 0;
	if (bytes.len)
		memcpy(piece->bytes, bytes.ptr, MIN(bytes.len, piece->len));
	return MIN(bytes.len, piece->len);
}

static size_t read_singly(const struct remote *remote, struct remote_piece *piece)
{
	if (remote->space) {
		piece->got =
			remote->space->read(remote->space, piece->addr, piece->bytes, piece->len);
		if (!piece->got && remote->program)
			piece->got = read_constant(remote, piece);
	} else {
		ssize_t got = pread(remote->memory_fd_plus_one - 1, piece->bytes, piece->len,
				    (off_t)piece->addr);

		piece->got = MAX(got, 0);
	}
	return 1;
}

bool remote_read_pieces(const struct remote *remote, struct remote_piece *pieces, size_t count)
{
	bool are_whole = true;

	for (size_t done = 0; done < count;)
		done += remote->space || remote->memory_fd_plus_one
				? read_singly(remote, pieces + done)
				: read_live(remote->tid, pieces + done, count - done);
	for (struct remote_piece *piece = pieces; piece < pieces + count; piece++) {
		if (piece->got == piece->len)
			continue;
		memset((char *)piece->bytes + piece->got, 0, piece->len - piece->got);
		are_whole = false;
	}
	return are_whole;
}

size_t remote_read(const struct remote *remote, uint64_t addr, void *bytes, size_t len)
{
	struct remote_piece piece = { .addr = addr, .bytes = bytes, .len = len };

	if (len)
		remote_read_pieces(remote, &piece, 1);
	return piece.got;
}

uint64_t remote_number(const struct remote *remote, uint64_t addr, size_t size)
{
	uint64_t value = 0;

	return size <= 8 && remote_read(remote, addr, &value, size) == size ? value : 0;
}

uint64_t remote_place(const struct remote *remote, uint64_t base, struct place place)
{
	uint64_t value;

	return remote_places(remote, base, &place, 1, &value) ? value : 0;
}

/* Widens one of the spans to hold the bytes, or adds one. Returns its index. */
static size_t span_for(struct remote_piece *spans, size_t *count, uint64_t addr, size_t size)
{
	for (size_t i = 0; i < *count; i++) {
		uint64_t start = MIN(spans[i].addr, addr);
		uint64_t end = MAX(spans[i].addr + spans[i].len, addr + size);

		if (end - start <= MAX_SPAN_LEN) {
			spans[i].addr = start;
			spans[i].len = end - start;
			return i;
		}
	}
	spans[*count] = (struct remote_piece){ .addr = addr, .len = size };
	return (*count)++;
}

bool remote_places(const struct remote *remote, uint64_t base, const struct place *places,
		   size_t count, uint64_t *values)
{
	uint8_t bytes[MAX_PLACES_AT_ONCE][MAX_SPAN_LEN], span_of[MAX_PLACES_AT_ONCE];
	struct remote_piece spans[MAX_PLACES_AT_ONCE];
	uint64_t addrs[MAX_PLACES_AT_ONCE];
	size_t span_count = 0;

	memset(values, 0, count * sizeof(*values));
	if (count > MAX_PLACES_AT_ONCE)
		return false;
	for (size_t i = 0; i < count; i++) {
		const struct place *place = &places[i];

		addrs[i] = base;
		if (!place->base || !place->loads)
			continue;
		for (size_t load = 0; load + 1 < place->loads; load++)
			if (remote_read(remote, addrs[i] + place->offsets[load], &addrs[i], 8) != 8)
				return false;
		addrs[i] += place->offsets[place->loads - 1];
		if (addrs[i] > UINT64_MAX - 8)
			return false;
		span_of[i] = span_for(spans, &span_count, addrs[i], place->size);
	}
	for (size_t i = 0; i < span_count; i++)
		spans[i].bytes = bytes[i];
	if (!remote_read_pieces(remote, spans, span_count))
		return false;
	for (size_t i = 0; i < count; i++) {
		const struct place *place = &places[i];

		if (!place->base)
			continue;
		if (place->loads)
			memcpy(&values[i], bytes[span_of[i]] + (addrs[i] - spans[span_of[i]].addr),
			       place->size);
		else
			values[i] = base;
		values[i] += place->offsets[place->loads];
		values[i] &= place->mask ? place->mask : UINT64_MAX;
	}
	return true;
}
