/* A library to preload, which hides /proc/TID/syscall as a kernel without it would. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved names
int openat(int folder, const char *path, int flags, ...)
{
	const char *name = strrchr(path, '/');
	va_list rest;

	va_start(rest, flags);

	int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, int) : 0;

	va_end(rest);
	if (!name || strcmp(name, "/syscall") != 0)
		return (int)syscall(SYS_openat, folder, path, flags, mode);
	errno = ENOENT;
	return -1;
}
