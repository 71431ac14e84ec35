/* The lines of mountinfo, and those of fdinfo that describe a lock. */
#include "capture/waits/file_locks.h"
#include "capture/waits/mounts.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(buf_deinit) struct buf path = { 0 };
	struct slice text = fuzz_bytes(data, size);
	struct mount_line mount;
	struct file_lock lock;

	if (file_lock_parse(text, &lock))
		FUZZ_CHECK(lock.owner <= OWNED_AS_FLOCK && memmem(data, size, "lock:", 5));
	while (mount_line_take(&text, &mount)) {
		buf_clear(&path);
		add_mount_path(&path, mount.point);
		FUZZ_CHECK(path.len && path.len <= mount.point.len);
		FUZZ_CHECK(!path_is_within(mount.point, mount.root) ||
			   mount.root.len <= mount.point.len);
		list_has(mount.options, "rw");
	}
	return 0;
}
