#include "base/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"

#define DRAIN_SIZE (128 * KIB)
#define MAX_UNWRITTEN (64 * MIB)
#define GZIP_WINDOW_BITS (15 + 16)

int write_fully(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, len - done);

		if (wrote < 0 && errno != EINTR)
			return -errno;
		done += MAX(wrote, 0);
	}
	return 0;
}

enum compression compression_of_name(const char *path)
{
	struct slice name = slice_of(path ? path : "");

	if (slice_ends_with(name, ".gz"))
		return COMPRESSION_GZIP;
	return slice_ends_with(name, ".zst") ? COMPRESSION_ZSTD : COMPRESSION_NONE;
}

static int open_file(struct output *out, const char *path, enum output_mode mode)
{
	int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | (mode == OUTPUT_APPEND ? O_APPEND : 0);
	struct stat status;

	out->fd = open(path, flags | O_CREAT | O_EXCL, 0600);
	out->created = out->fd >= 0;
	if (out->fd < 0 && errno == EEXIST)
		out->fd = open(path, flags | O_CREAT, 0600);
	if (out->fd < 0)
		return -errno;
	out->is_file = fstat(out->fd, &status) == 0 && S_ISREG(status.st_mode);
	out->truncate_on_write = mode == OUTPUT_REPLACE && out->is_file;
	out->is_private = mode == OUTPUT_APPEND;
	return 0;
}

static bool is_writable(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

int output_open(struct output *out, const char *path, enum output_mode mode,
		enum compression compression, struct error *err)
{
	bool is_stdout = !path || strcmp(path, "-") == 0;

	*out = (struct output){ .fd = STDOUT_FILENO, .compression = compression };

	int rc = is_stdout ? 0 : open_file(out, path, mode);

	if (rc < 0)
		return error_system(err, -rc, "cannot write %s", path);
	if (is_stdout && !is_writable(STDOUT_FILENO))
		return error_set(err, EBADF, "cannot write standard output: not open for writing");
	out->name = must_strdup(is_stdout ? "standard output" : path);
	if (compression == COMPRESSION_GZIP) {
		out->compressor = must_alloc(1, sizeof(z_stream));
		if (deflateInit2(out->compressor, 3, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
				 Z_DEFAULT_STRATEGY) != Z_OK)
			out_of_memory();
	} else if (compression == COMPRESSION_ZSTD) {
		out->compressor = ZSTD_createCCtx();
		if (!out->compressor)
			out_of_memory();
		ZSTD_CCtx_setParameter(out->compressor, ZSTD_c_checksumFlag, 1);
	}
	return 0;
}

void output_open_memory(struct output *out)
{
	*out = (struct output){ .fd = -1 };
}

void output_keep_private(struct output *out)
{
	struct stat status;

	if (!out->is_private && out->is_file && fstat(out->fd, &status) == 0)
		fchmod(out->fd, status.st_mode & S_IRWXU);
	out->is_private = true;
}

/* Writes as much as fits of what waits and of the new bytes, in order, and keeps the rest. */
static void write_or_keep(struct output *out, const void *bytes, size_t len)
{
	struct buf *waiting = &out->unwritten;
	int before = out->disk_failure;
	size_t done = 0;

	buf_add(waiting, bytes, len);
	for (out->disk_failure = 0; done < waiting->len && !out->disk_failure;) {
		ssize_t wrote = write(out->fd, waiting->data + done, waiting->len - done);

		out->disk_failure = wrote < 0 && errno != EINTR ? errno : 0;
		done += MAX(wrote, 0);
	}
	if (done) {
		memmove(waiting->data, waiting->data + done, waiting->len - done);
		buf_truncate(waiting, waiting->len - done);
	}
	if ((out->disk_failure != ENOSPC && out->disk_failure != EDQUOT) ||
	    waiting->len > MAX_UNWRITTEN)
		out->failure = out->disk_failure;
	else if (!before)
		notice_warn(out->notices, "no room for %s; what is to be saved waits in memory",
			    out->name);
}

static void write_out(struct output *out, const void *bytes, size_t len)
{
	if (out->truncate_on_write && ftruncate(out->fd, 0) < 0)
		out->failure = errno;
	out->truncate_on_write = false;
	if (!out->failure && out->notices)
		write_or_keep(out, bytes, len);
	else if (!out->failure)
		out->failure = -write_fully(out->fd, bytes, len);
	out->written |= len > 0;
}

static void write_gzip(struct output *out, bool end_frame)
{
	z_stream *stream = out->compressor;
	unsigned char packed[64 * KIB];

	stream->next_in = (unsigned char *)out->buf.data;
	stream->avail_in = out->buf.len;
	do {
		stream->next_out = packed;
		stream->avail_out = sizeof(packed);
		deflate(stream, end_frame ? Z_FINISH : Z_NO_FLUSH);
		write_out(out, packed, sizeof(packed) - stream->avail_out);
	} while (stream->avail_out == 0);
	if (end_frame)
		deflateReset(stream);
}

static void write_zstd(struct output *out, bool end_frame)
{
	ZSTD_inBuffer plain = { out->buf.data, out->buf.len, 0 };
	unsigned char bytes[64 * KIB];
	size_t pending;

	do {
		ZSTD_outBuffer packed = { bytes, sizeof(bytes), 0 };

		pending = ZSTD_compressStream2(out->compressor, &packed, &plain,
					       end_frame ? ZSTD_e_end : ZSTD_e_continue);
		if (ZSTD_isError(pending))
			out_of_memory();
		write_out(out, bytes, packed.pos);
	} while (end_frame ? pending > 0 : plain.pos < plain.size);
}

static void write_buffer(struct output *out, bool end_frame)
{
	if (out->fd < 0)
		return;
	if (out->compression == COMPRESSION_NONE || (!out->buf.len && !out->in_frame))
		write_out(out, out->buf.data, out->buf.len);
	else if (out->compression == COMPRESSION_GZIP)
		write_gzip(out, end_frame);
	else
		write_zstd(out, end_frame);
	out->in_frame = !end_frame;
	buf_clear(&out->buf);
}

void output_drain(struct output *out)
{
	if (out->buf.len >= DRAIN_SIZE)
		write_buffer(out, false);
}

int output_sync(struct output *out, struct error *err)
{
	write_buffer(out, true);

	int failure = out->failure ?: out->disk_failure;

	return failure ? error_system(err, failure, "cannot write %s", out->name) : 0;
}

static void release(struct output *out)
{
	if (out->compression == COMPRESSION_GZIP) {
		deflateEnd(out->compressor);
		free(out->compressor);
	} else if (out->compression == COMPRESSION_ZSTD) {
		ZSTD_freeCCtx(out->compressor);
	}
	if (out->fd > STDERR_FILENO)
		close(out->fd);
	buf_deinit(&out->buf);
	buf_deinit(&out->unwritten);
	free(out->name);
	output_open_memory(out);
}

int output_close(struct output *out, struct error *err)
{
	int rc = output_sync(out, err);

	if (out->created && !out->is_private) {
		mode_t mask = umask(0077);

		umask(mask);
		fchmod(out->fd, 0666 & ~mask);
	}
	if (out->fd > STDERR_FILENO && close(out->fd) < 0 && rc == 0)
		rc = error_system(err, errno, "cannot write %s", out->name);
	out->fd = -1;
	release(out);
	return rc;
}

void output_abandon(struct output *out)
{
	if (out->created && !out->written)
		unlink(out->name);
	release(out);
}
