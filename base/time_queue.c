#include "base/time_queue.h"

#include <unistd.h>

#include "base/output.h"
#include "base/temp_file.h"

#define BATCH_SIZE (16 * MIB)
#define READ_SIZE (64 * KIB)

struct header {
	int64_t start_ns, duration_ns;
	size_t size; /* with the record that follows */
};

void time_queue_deinit(struct time_queue *q)
{
	VEC_FOR_EACH (batch, &q->batches)
		buf_deinit(&batch->bytes);
	VEC_FREE(&q->batches);
	VEC_FREE(&q->offsets);
	buf_deinit(&q->fresh);
	if (q->fd_plus_one)
		close(q->fd_plus_one - 1);
}

static const struct header *header_at(const char *bytes, size_t offset)
{
	return (const void *)(bytes + offset);
}

static int compare_headers(const struct header *a, const struct header *b)
{
	return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
					  : COMPARE(b->duration_ns, a->duration_ns);
}

static int compare_offsets(const void *a, const void *b, void *bytes)
{
	size_t one = *(const size_t *)a, other = *(const size_t *)b;
	int order = compare_headers(header_at(bytes, one), header_at(bytes, other));

	return order ? order : COMPARE(one, other);
}

static void move_to_file(struct time_queue *q, struct queue_batch *batch)
{
	if (!q->fd_plus_one)
		q->fd_plus_one = 1 + temp_file_open();
	if (!q->fd_plus_one || !disk_has_room(q->fd_plus_one - 1) ||
	    lseek(q->fd_plus_one - 1, q->file_len, SEEK_SET) < 0 ||
	    write_fully(q->fd_plus_one - 1, batch->bytes.data, batch->bytes.len) < 0)
		return;
	batch->file_off = q->file_len;
	batch->file_end = q->file_len += batch->bytes.len;
	buf_deinit(&batch->bytes);
}

static void end_batch(struct time_queue *q, bool more_follow)
{
	struct queue_batch batch = { 0 };

	if (!q->offsets.len)
		return;
	qsort_r(q->offsets.items, q->offsets.len, sizeof(*q->offsets.items), compare_offsets,
		q->fresh.data);
	buf_reserve(&batch.bytes, q->fresh.len);
	VEC_FOR_EACH (offset, &q->offsets) {
		const struct header *header = header_at(q->fresh.data, *offset);

		buf_add(&batch.bytes, header, header->size);
	}
	if (more_follow)
		move_to_file(q, &batch);
	VEC_PUSH(&q->batches, batch);
	q->offsets.len = 0;
	buf_clear(&q->fresh);
}

void time_queue_add(struct time_queue *q, int64_t start_ns, int64_t duration_ns,
		    struct slice record)
{
	static const char padding[8];
	struct header header = { start_ns, duration_ns, sizeof(header) + roundup(record.len, 8) };

	VEC_PUSH(&q->offsets, q->fresh.len);
	buf_add(&q->fresh, &header, sizeof(header));
	buf_add_slice(&q->fresh, record);
	buf_add(&q->fresh, padding, header.size - sizeof(header) - record.len);
	if (q->fresh.len >= BATCH_SIZE)
		end_batch(q, true);
}

static bool has_record(const struct queue_batch *batch)
{
	size_t left = batch->bytes.len - batch->pos;

	return left >= sizeof(struct header) &&
	       left >= header_at(batch->bytes.data, batch->pos)->size;
}

static int refill(const struct time_queue *q, struct queue_batch *batch)
{
	while (!has_record(batch) && batch->file_off < batch->file_end) {
		size_t left = batch->bytes.len - batch->pos;
		size_t wanted = MIN(READ_SIZE, batch->file_end - batch->file_off);

		if (left)
			memmove(batch->bytes.data, batch->bytes.data + batch->pos, left);
		buf_truncate(&batch->bytes, left);
		batch->pos = 0;

		ssize_t got = pread(q->fd_plus_one - 1, buf_reserve(&batch->bytes, wanted), wanted,
				    batch->file_off);

		if (got <= 0)
			return got < 0 ? -errno : -EIO;
		buf_commit(&batch->bytes, got);
		batch->file_off += got;
	}
	return 0;
}

/* Of two batches that have a record each. A tie goes to the older, which keeps the sort stable. */
static bool precedes(const struct queue_batch *a, const struct queue_batch *b)
{
	int order =
		compare_headers(header_at(a->bytes.data, a->pos), header_at(b->bytes.data, b->pos));

	return order ? order < 0 : a < b;
}

static void sift_down(struct queue_batch **heap, size_t len, size_t at)
{
	struct queue_batch *moved = heap[at];

	for (size_t child; (child = 2 * at + 1) < len; at = child) {
		child += child + 1 < len && precedes(heap[child + 1], heap[child]);
		if (!precedes(heap[child], moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

int time_queue_drain(struct time_queue *q, void (*visit)(void *context, const void *record),
		     void *context, struct error *err)
{
	end_batch(q, false);
	buf_deinit(&q->fresh);

	size_t len = q->batches.len;
	AUTO_FREE struct queue_batch **heap = must_alloc(len + 1, sizeof(void *));
	int rc = 0;

	for (size_t i = 0; i < len && rc == 0; i++) {
		heap[i] = &q->batches.items[i];
		rc = refill(q, heap[i]);
	}
	for (size_t i = len / 2; rc == 0 && i--;)
		sift_down(heap, len, i);
	while (rc == 0 && len) {
		struct queue_batch *batch = heap[0];
		const struct header *header = header_at(batch->bytes.data, batch->pos);

		visit(context, header + 1);
		batch->pos += header->size;
		rc = refill(q, batch);
		if (!has_record(batch))
			heap[0] = heap[--len];
		sift_down(heap, len, 0);
	}
	time_queue_deinit(q);
	*q = (struct time_queue){ 0 };
	return rc < 0 ? error_system(err, -rc, "cannot read a temporary file") : 0;
}
