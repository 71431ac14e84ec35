/* A sink that keeps what it is given, for the tests of sources. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/mman.h>
#include <unistd.h>

#include "base/output.h"
#include "samples/import/import.h"
#include "samples/label.h"

struct recorder {
	struct sink sink;
	struct profile profile;
	struct import import;
	VEC(struct sample) samples;
	VEC(int64_t) snapshot_times;
	struct buf text;
	struct error error;
};

static inline void recorder_add(struct sink *sink, const struct sample *sample)
{
	VEC_PUSH(&CONTAINER_OF(sink, struct recorder, sink)->samples, *sample);
}

static inline void recorder_end_snapshot(struct sink *sink, int64_t time_ns)
{
	VEC_PUSH(&CONTAINER_OF(sink, struct recorder, sink)->snapshot_times, time_ns);
}

static inline void recorder_init(struct recorder *r)
{
	*r = (struct recorder){ .sink = { recorder_add, recorder_end_snapshot } };
	profile_init(&r->profile);
	r->import = (struct import){ &r->profile, &r->sink };
}

static inline void recorder_deinit(struct recorder *r)
{
	profile_deinit(&r->profile);
	VEC_FREE(&r->samples);
	VEC_FREE(&r->snapshot_times);
	buf_deinit(&r->text);
}

static inline int recorder_import(struct recorder *r, struct slice text)
{
	AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);

	assert_int_equal(write_fully(fd, text.ptr, text.len), 0);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	return import_fd(&r->import, fd, "input", &r->error);
}

/* Each sample's labels, joined by commas and ended by a newline. Valid until the next call. */
static inline const char *recorder_labels(struct recorder *r, enum frame_style style)
{
	CLEANUP(labeler_deinit) struct labeler labeler = { &r->profile, style };

	buf_clear(&r->text);
	VEC_FOR_EACH (sample, &r->samples) {
		struct labels labels = stack_labels(&labeler, sample->stack);

		for (size_t i = 0; i < labels.len; i++)
			buf_format(&r->text, "%s%s", i ? "," : "",
				   profile_text(&r->profile, labels.items[i]));
		buf_add_char(&r->text, '\n');
	}
	return buf_text(&r->text);
}

static inline const struct thread *recorder_thread(const struct recorder *r, size_t index)
{
	assert_true(index < r->samples.len);
	return profile_thread(&r->profile, r->samples.items[index].thread);
}

static inline void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" is not in \"%s\"", part, text);
}
