#include "samples/text_append.h"

#include <unistd.h>

#include "base/spool.h"

/* Of the text in an unfinished frame, which is held in memory to be compressed again. */
#define MAX_MENDED_SIZE (64 * MIB)
/* gzip, zstd, .pmp and ELF files have a zero byte within so many. */
#define SIGNATURE_LEN 64

static const struct packing {
	const char *name, *magic;
	size_t (*count_whole)(struct slice packed);
} packings[] = {
	[COMPRESSION_NONE] = { "plain text" },
	[COMPRESSION_GZIP] = { "compressed with gzip", GZIP_MAGIC, count_whole_gzip },
	[COMPRESSION_ZSTD] = { "compressed with zstd", ZSTD_MAGIC, count_whole_zstd },
};

/* As far as the bytes go. */
static bool begins_as(struct slice bytes, const char *magic)
{
	return memcmp(bytes.ptr, magic, MIN(bytes.len, strlen(magic))) == 0;
}

static bool is_of_kind(struct slice file, enum compression compression)
{
	if (compression != COMPRESSION_NONE)
		return begins_as(file, packings[compression].magic);
	return !memchr(file.ptr, '\0', MIN(file.len, SIGNATURE_LEN));
}

/* What is written next must begin a line. */
static void end_line(struct output *out, struct slice text)
{
	if (text.len && !slice_ends_with(text, "\n"))
		buf_add_char(&out->buf, '\n');
}

/* Nothing that follows an unfinished frame can be read, so its text gets a whole one. */
static int mend_frame(struct output *out, struct slice file, const struct notices *notices,
		      struct error *err)
{
	size_t whole = packings[out->compression].count_whole(file);
	struct slice tail = { file.ptr + whole, file.len - whole };
	CLEANUP(input_deinit) struct input input;

	input_init_memory(&input, tail);
	if (!tail.len)
		return 0;

	struct slice text =
		input_decompress(&input) ? input_peek(&input, MAX_MENDED_SIZE) : slice_of("");

	if (!is_of_kind(tail, out->compression) || input.failure || !input.at_end)
		return error_set(
			err, EINVAL,
			"cannot append to %s: it is damaged after byte %zu; give another name",
			out->name, whole);
	if (ftruncate(out->fd, (off_t)whole) < 0)
		return error_system(err, errno, "cannot write %s", out->name);
	notice_warn(notices, "%s was cut short; kept what can be read of its end", out->name);
	buf_add_slice(&out->buf, text);
	end_line(out, text);
	return output_sync(out, err);
}

static int check_content(struct output *out, int read_fd, bool is_alone,
			 const struct notices *notices, struct error *err)
{
	CLEANUP(spool_unmap) struct slice file = { 0 };
	CLEANUP(input_deinit) struct input input;

	input_init(&input, read_fd);

	int rc = spool_map(&input, &file, err);

	if (rc < 0)
		return error_prefix(err, rc, "%s", out->name);
	if (!is_of_kind(file, out->compression))
		return error_set(err, EINVAL, "cannot append to %s: it is not %s", out->name,
				 packings[out->compression].name);
	if (!is_alone)
		return 0;
	if (out->compression != COMPRESSION_NONE)
		return mend_frame(out, file, notices, err);
	end_line(out, file);
	return 0;
}

int text_open_for_append(struct output *out, const char *path, const struct notices *notices,
			 struct error *err)
{
	return open_for_append(out, path, compression_of_name(path), check_content, notices, err);
}
