/*
 * The helper process that reads DWARF. The files may be anyone's, and libdw is neither thread-safe
 * nor proof against damage. So it runs confined, in a process of its own, where a crash or an
 * endless loop costs only one file's lines.
 *
 * A request is a struct dwarf_request and the addresses. A reply is a 64-bit length, one byte of
 * enum reply_flags, and then dwarf_records, the reason for a failure, or a path. To a path we
 * respond with one byte, which carries the descriptor if the helper may have that file.
 */
#pragma once

#include "base/helper.h"
#include "unwind/symbols/debug_file.h"

/* Where the DWARF of one binary is. The pointers are borrowed. */
struct dwarf_source {
	const struct binary *binary;
	const struct binary *file; /* has the DWARF, and may be `binary` itself */
	const struct binary *alt;  /* has what dwz moved out of `file`; may be NULL */
	const struct debug_dirs *dirs;
	bool uses_cache;     /* for the inflated sections */
	bool saves_sections; /* if they are not in the cache, after the first reply */
};

struct dwarf_request {
	/* The helper has a copy of our memory, so this must be as it was when the helper started.
	 */
	const struct dwarf_source *source;
	size_t addr_count;
};

enum reply_flags {
	REPLY_FAILURE = 1,
	REPLY_USED_SPLIT_FILES = 2, /* the records depend on what .dwo files there are */
	REPLY_INCOMPLETE = 4,	    /* a compilation unit could not be read */
	REPLY_UNCONFINED = 8,	    /* the kernel has no seccomp filters */
	REPLY_WANTS_FILE = 16,	    /* a .dwo or .dwp file, by its path on the host */
	REPLY_IN_ROOT = 32,	    /* the path is in the root of the binary's process instead */
};

/*
 * The helper opens `first` at once, and the first request must be for that. It can go on to other
 * sources, but never back, and it uses the cache only for `first`. It frees nothing until it ends.
 */
int dwarf_helper_start(struct helper *h, const struct dwarf_source *first, struct error *err);
/* Has it exit when it next reads, and does not wait. Returns whether it was told. */
bool dwarf_helper_dismiss(struct helper *h);
/* Ends it, after giving it a moment to finish writing to the cache. */
void dwarf_helper_finish(struct helper *h, const struct dwarf_source *first);

/* Room for the one descriptor that a response to a path carries. */
union descriptor_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};
