#include "samples/import/foreign_files.h"

#include "base/scan.h"

#define TAR_MAGIC_OFFSET 257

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

const char *advice_for_foreign_file(struct slice head)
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
