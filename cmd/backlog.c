#include "cmd/backlog.h"

#include <unistd.h>

#include "base/temp_file.h"
#include "cmd/messages.h"
#include "samples/import/import.h"

#define SPILL_SIZE (64 * KIB)

/* Only whole runs go to the file, so that it and the memory can each be read on their own. */
static void spill(struct sink *sink)
{
	struct backlog *b = CONTAINER_OF(sink, struct backlog, sink);
	struct buf *bytes = &b->memory.buf;

	if (bytes->len < b->spill_at)
		return;
	pmp_writer_end_run(b->writer);
	if (b->fd < 0)
		b->fd = temp_file_open();
	if (b->fd >= 0 && disk_has_room(b->fd) && lseek(b->fd, b->file_len, SEEK_SET) >= 0 &&
	    write_fully(b->fd, bytes->data, bytes->len) == 0) {
		b->file_len += (off_t)bytes->len;
		buf_clear(bytes);
	}
	b->spill_at = bytes->len + SPILL_SIZE;
}

static int replay(struct sink *sink, struct error *err)
{
	static const char name[] = "the recording";
	struct backlog *b = CONTAINER_OF(sink, struct backlog, sink);
	const struct import import = { .profile = &b->later_profile,
				       .sink = b->later,
				       .notices = &stderr_notices };
	CLEANUP(input_deinit) struct input newest;

	pmp_writer_end_run(b->writer);
	profile_deinit(b->profile);
	sink->next = b->later;
	input_init_memory(&newest, buf_slice(&b->memory.buf));
	/* A write that failed may have left a part of its bytes. */
	if (b->file_len && (ftruncate(b->fd, b->file_len) < 0 || lseek(b->fd, 0, SEEK_SET) < 0))
		return error_system(err, errno, "cannot read %s back", name);

	int rc = b->file_len ? import_fd(&import, b->fd, name, err) : 0;

	return rc < 0 || !b->memory.buf.len ? rc : import_input(&import, &newest, name, err);
}

void backlog_init(struct backlog *b, struct profile *profile)
{
	*b = (struct backlog){ .profile = profile, .fd = -1, .spill_at = SPILL_SIZE };
	profile_init(&b->later_profile);
	output_open_memory(&b->memory);
	b->writer = pmp_writer_create(profile, &b->memory);
	b->sink = (struct sink){ .flush = spill,
				 .forget_ids = sink_holds_no_ids,
				 .finish = replay,
				 .next = pmp_writer_sink(b->writer) };
	b->sink.next->flush = NULL; /* large chunks compress better */
}

void backlog_deinit(struct backlog *b)
{
	if (!b->writer)
		return;
	pmp_writer_destroy(b->writer);
	output_abandon(&b->memory);
	close_indirect(&b->fd);
	profile_deinit(&b->later_profile);
}
