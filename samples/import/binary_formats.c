#include "samples/import/binary_formats.h"

#include "base/scan.h"
#include "samples/pmp/reader.h"

#define TAR_MAGIC_OFFSET 257

/* Files that people send, and that another program must turn into text first. */
static const struct foreign_format {
	const char *magic;
	const char *advice;
	size_t offset;
} foreign_formats[] = {
	{ "PERFILE2", "this is perf's own file; pipe `perf script -i FILE` into `stackpmp -`" },
	{ "\3757zXZ", "this is compressed with xz; pipe `xz -dc FILE` into `stackpmp -`" },
	{ "1AY&SY", "this is compressed with bzip2; pipe `bzip2 -dc FILE` into `stackpmp -`", 4 },
	{ "\4\"M\30", "this is compressed with lz4; pipe `lz4 -dc FILE` into `stackpmp -`" },
	{ "PK\3\4", "this is a zip archive; unpack it first" },
	{ "\177ELF", "this is a program, not a core file; give a core's program with --exe" },
};

/* Plain text can have the word there too, but no zero byte before it. */
static bool is_tar(struct slice head)
{
	return head.len > TAR_MAGIC_OFFSET && !head.ptr[TAR_MAGIC_OFFSET - 1] &&
	       slice_starts_with(after(head, TAR_MAGIC_OFFSET), "ustar");
}

static const char *advice_for(struct slice head)
{
	if (is_tar(head))
		return "this is a tar archive; unpack it first";
	for (size_t i = 0; i < ARRAY_LEN(foreign_formats); i++)
		if (head.len > foreign_formats[i].offset &&
		    slice_starts_with(after(head, foreign_formats[i].offset),
				      foreign_formats[i].magic))
			return foreign_formats[i].advice;
	return NULL;
}

static bool recognizes_foreign(struct slice head)
{
	return advice_for(head) != NULL;
}

static int refuse_foreign(const struct import *import, struct input *input, const char *name,
			  struct error *err)
{
	return error_set(err, ENODATA, "%s", advice_for(input->unread));
}

static const struct binary_format foreign_format = { "another program's file", recognizes_foreign,
						     refuse_foreign };

static const struct binary_format *const formats[] = {
	&pmp_format,
	&foreign_format,
};

const struct binary_format *binary_format_of(struct input *input)
{
	struct slice head = input_peek(input, BINARY_HEAD_LEN);

	for (size_t i = 0; i < ARRAY_LEN(formats); i++)
		if (formats[i]->recognizes(head))
			return formats[i];
	return NULL;
}
