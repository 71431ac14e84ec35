/* The lines of /proc/PID/mountinfo. */
#pragma once

#include "base/buf.h"

/* The paths are as the kernel wrote them, with escapes such as \040. */
struct mount_line {
	uint64_t id;
	struct slice root, point, type, options; /* the last are the file system's own */
};

/* Takes lines from `text` until one is a mount. Returns false at the end. */
bool mount_line_take(struct slice *text, struct mount_line *mount);
void add_mount_path(struct buf *out, struct slice escaped);
/* Whether `item` is in a list with commas. */
bool list_has(struct slice list, const char *item);
/* Whether `path` is `folder` or lies inside it. */
bool path_is_within(struct slice path, struct slice folder);
