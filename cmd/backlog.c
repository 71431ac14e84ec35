#include "cmd/backlog.h"

#include <unistd.h>

#include "base/temp_file.h"
#include "cmd/messages.h"
#include "samples/import/import.h"

#define SPILL_SIZE (64 * KIB)

static struct backlog *backlog_of(struct sink *sink)
{
	return CONTAINER_OF(sink, struct backlog, sink);
}

static void spill(struct backlog *b)
{
	struct buf *bytes = &b->memory.buf;

	if (b->fd < 0)
		b->fd = temp_file_open();
	if (b->fd >= 0 && disk_has_room(b->fd) && lseek(b->fd, b->file_len, SEEK_SET) >= 0 &&
	    write_fully(b->fd, bytes->data, bytes->len) == 0) {
		b->file_len += (off_t)bytes->len;
		buf_clear(bytes);
	}
	b->spill_at = bytes->len + SPILL_SIZE;
}

/* Each writer's bytes can be read on their own, so the file and the memory can. */
static void renew_writer(struct backlog *b)
{
	pmp_writer_destroy(b->writer);
	if (b->memory.buf.len >= b->spill_at)
		spill(b);
	b->writer = pmp_writer_create(&b->profile, &b->memory);
}

void backlog_forget(struct backlog *b)
{
	if (b->saver)
		saver_forget(b->saver);
	renew_writer(b);
}

static void add(struct sink *sink, const struct sample *sample)
{
	struct backlog *b = backlog_of(sink);

	if (b->saver)
		sink_add(saver_sink(b->saver), sample);
	sink_add(pmp_writer_sink(b->writer), sample);
}

static void add_event(struct sink *sink, const struct event *event)
{
	struct backlog *b = backlog_of(sink);

	if (b->saver)
		sink_add_event(saver_sink(b->saver), event);
	sink_add_event(pmp_writer_sink(b->writer), event);
}

static void flush(struct sink *sink)
{
	struct backlog *b = backlog_of(sink);

	if (b->saver)
		sink_flush(saver_sink(b->saver));
	if (b->memory.buf.len >= b->spill_at)
		renew_writer(b);
}

int backlog_open(struct backlog *b, const char *save_path, struct error *err)
{
	*b = (struct backlog){ .sink = { add, NULL, add_event, flush },
			       .fd = -1,
			       .spill_at = SPILL_SIZE };

	profile_init(&b->profile);

	int rc = save_path ? saver_open(save_path, &b->profile, &b->saver, err) : 0;

	if (rc < 0) {
		profile_deinit(&b->profile);
		return rc;
	}
	output_open_memory(&b->memory);
	b->writer = pmp_writer_create(&b->profile, &b->memory);
	return 0;
}

static int replay(struct backlog *b, const struct import *import, struct error *err)
{
	static const char name[] = "the recording";
	CLEANUP(input_deinit) struct input newest;

	input_init_memory(&newest, buf_slice(&b->memory.buf));
	/* A write that failed may have left a part of its bytes. */
	if (b->file_len && (ftruncate(b->fd, b->file_len) < 0 || lseek(b->fd, 0, SEEK_SET) < 0))
		return error_system(err, errno, "cannot read %s back", name);

	int rc = b->file_len ? import_fd(import, b->fd, name, err) : 0;

	return rc < 0 || !b->memory.buf.len ? rc : import_input(import, &newest, name, err);
}

int backlog_close(struct backlog *b, struct profile *profile, struct sink *sink)
{
	struct error err;
	int status = b->saver && saver_close(b->saver, &err) < 0 ? fail(&err) : EXIT_DONE;

	pmp_writer_destroy(b->writer);
	profile_deinit(&b->profile);
	if (replay(b, &(struct import){ profile, sink, &stderr_notices }, &err) < 0)
		status = fail(&err);
	output_abandon(&b->memory);
	close_indirect(&b->fd);
	return status;
}
