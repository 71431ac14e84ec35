#include "cmd/serve/http/token.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"

#define SHORTEST_TOKEN 16
#define LONGEST_TOKEN 512

static bool is_word(struct slice text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.ptr[i] <= ' ' || text.ptr[i] > '~')
			return false;
	return true;
}

int token_read(const char *path, struct buf *token, struct error *err)
{
	CLEANUP(buf_deinit) struct buf content = { 0 };
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status = { 0 };
	int rc = fd < 0 || fstat(fd, &status) < 0 ? -errno : buf_read_fd(&content, fd, 4 * KIB);
	struct slice word = slice_trim(buf_slice(&content));

	if (rc < 0)
		return error_system(err, -rc, "cannot read the token in %s", path);
	if (status.st_mode & (S_IROTH | S_IWOTH))
		return error_set(err, EACCES, "%s is open to every user; chmod 600 it", path);
	if (word.len < SHORTEST_TOKEN || word.len > LONGEST_TOKEN || !is_word(word))
		return error_set(err, EINVAL,
				 "%s must hold one word of %d to %d ASCII characters, as from: %s",
				 path, SHORTEST_TOKEN, LONGEST_TOKEN, "openssl rand -hex 16");
	buf_add_slice(token, word);
	return 0;
}

bool token_matches(struct slice token, struct slice shown)
{
	/* Volatile, so that the compiler cannot leave at the first difference. */
	volatile size_t difference = token.len ^ shown.len;

	for (size_t i = 0; i < shown.len; i++)
		difference |= (uint8_t)(shown.ptr[i] ^ token.ptr[i % token.len]);
	return difference == 0;
}
