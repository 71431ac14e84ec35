#include "capture/waits/mounts.h"

bool mount_line_take(struct slice *text, struct mount_line *mount)
{
	while (text->len) {
		struct slice line = slice_take_until(text, '\n');
		struct slice id = slice_take_word(&line);

		slice_take_word(&line); /* the parent's id */
		slice_take_word(&line); /* the device */
		mount->root = slice_take_word(&line);
		mount->point = slice_take_word(&line);
		while (line.len && !slice_is(slice_take_word(&line), "-"))
			continue;
		mount->type = slice_take_word(&line);
		slice_take_word(&line); /* the source */
		mount->options = slice_take_word(&line);
		if (slice_take_decimal(&id, &mount->id) && mount->options.len)
			return true;
	}
	return false;
}

void add_mount_path(struct buf *out, struct slice escaped)
{
	const uint8_t *bytes = (const uint8_t *)escaped.ptr;

	for (size_t i = 0; i < escaped.len; i++) {
		if (bytes[i] == '\\' && i + 3 < escaped.len) {
			buf_add_char(out, (char)((bytes[i + 1] & 3) << 6 | (bytes[i + 2] & 7) << 3 |
						 (bytes[i + 3] & 7)));
			i += 3;
		} else {
			buf_add_char(out, (char)bytes[i]);
		}
	}
}

bool list_has(struct slice list, const char *item)
{
	while (list.len)
		if (slice_is(slice_take_until(&list, ','), item))
			return true;
	return false;
}

bool path_is_within(struct slice path, struct slice folder)
{
	return slice_is(folder, "/") ||
	       (path.len >= folder.len && memcmp(path.ptr, folder.ptr, folder.len) == 0 &&
		(path.len == folder.len || path.ptr[folder.len] == '/'));
}
