/* A process's address space, live or in a core: what is mapped where, and from which file. */
#pragma once

#include "samples/profile.h"
#include "unwind/arch.h"
#include "unwind/binary.h"
#include "unwind/hotspot_facts.h"
#include "unwind/perf_map.h"

struct region {
	uint64_t start, end, file_off;
	uint64_t device, inode;
	string_id path; /* "" for anonymous memory; without " (deleted)" */
	bool is_code;
	bool is_executable_file; /* belongs to the process's own program */

	/* Filled by space_code_at(), when an address first falls in the region. */
	bool loaded;
	struct binary *binary; /* NULL for JIT code and for a file that cannot be read */
	uint64_t bias;
	module_id module;
};

/* Embedded by its source, which fills the first fields and adds the regions. */
struct space {
	const struct arch *arch;
	struct profile *profile;
	/* The file behind a region of code, or NULL. It stays the source's. */
	struct binary *(*open_binary)(struct space *space, const struct region *region);
	/* Reads the process's memory as it is now. Returns how many bytes it got. */
	size_t (*read)(struct space *space, uint64_t addr, void *bytes, size_t len);
	/* May be NULL. A descriptor of the names of generated code, or -1 if there is none yet. */
	int (*open_perf_map)(struct space *space);
	/* For a space that leaves out data: a map with that, or NULL if there is none. May be NULL.
	 */
	const struct space *(*full_map)(struct space *space);

	struct perf_map perf_map;
	struct hotspot hotspot;
	bool has_unnamed_code;	    /* neither of them knew a frame of generated code */
	VEC(struct region) regions; /* ascending; some may be empty */
	VEC(uint32_t) code;	    /* indexes of the few that hold code */
	size_t empty_count;
};

void space_deinit(struct space *space);
/* Forgets all regions. Pointers to them last until any region is added or replaced. */
void space_clear(struct space *space);
/* Ignores a region that is empty or does not lie above the last one. */
void space_add(struct space *space, const struct region *region);
/* Adds a region anywhere, in place of whatever it overlaps, as mmap() does. */
void space_replace(struct space *space, const struct region *region);

/* Allocates nothing. NULL if `addr` is not mapped. */
const struct region *space_region_at(const struct space *space, uint64_t addr);
/* The loaded region that holds code at `addr`, or NULL. */
const struct region *space_code_at(struct space *space, uint64_t addr);
/* Copies code from its file if there is one, else from memory. False unless all of it is there. */
bool space_read_code(struct space *space, uint64_t addr, void *bytes, size_t len);
/* Reads what was added to the perf map, or looks for one. */
void space_refresh_perf_map(struct space *space);
