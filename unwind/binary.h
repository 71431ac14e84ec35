/* An ELF file, or an image of one, opened once and shared by every process that maps it. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/slice.h"
#include "base/vec.h"

#define MAX_BUILD_ID_LEN 64

/* Offsets from one base, to a function and to its .eh_frame entry. */
struct fde_entry {
	int32_t code, fde;
};

struct binary {
	uint32_t index;	    /* dense and unique in a run, so that others can keep tables by it */
	char *path;	    /* as its process sees it, or "[vdso]" */
	int root_fd;	    /* that process's root directory, borrowed; -1 if there is none */
	int fd;		    /* -1 for an image from memory, or if it was given up */
	struct stat status; /* of `fd`, when it was opened */
	const uint8_t *bytes;
	size_t size;
	struct timespec modified; /* when the file was opened */
	Elf *elf;
	uint16_t machine;			 /* EM_... */
	char build_id[2 * MAX_BUILD_ID_LEN + 1]; /* lower-case hex, or "" */
	VEC(GElf_Phdr) segments;
	/* In place of a missing .eh_frame_hdr; see fde_index.h. */
	VEC(struct fde_entry) fde_entries;
};

/* Takes over `fd`, also on failure. Refuses all but little-endian ELF in a regular file. */
int binary_open_fd(int fd, const char *path, int root_fd, struct binary **out, struct error *err);
/* Takes over `image`, which comes from malloc(), also on failure. */
int binary_open_image(void *image, size_t size, const char *path, int root_fd, struct binary **out,
		      struct error *err);
/* Accepts NULL. */
void binary_destroy(struct binary *b);
/* As by cp, which keeps the inode, so that our mapping shows the new bytes. `b` may be NULL. */
bool binary_was_rewritten(const struct binary *b);

/* The file's bytes from `elf_addr` to the end of its segment; empty if it is in none. */
struct slice binary_bytes_at(const struct binary *b, uint64_t elf_addr);
/* The first program header of that type, or NULL. */
const GElf_Phdr *binary_segment(const struct binary *b, uint32_t type);
/* The section of that name, if it has content, or NULL. `header` may be NULL. */
Elf_Scn *binary_section(const struct binary *b, const char *name, GElf_Shdr *header);
/* Whether text from a file is lower-case hex, and so fit for a path or a URL. */
bool build_id_is_valid(const char *hex);
/* Finds the build id among ELF notes, and writes it as hex. False if there is none. */
bool build_id_from_notes(struct slice notes, size_t align, char hex[2 * MAX_BUILD_ID_LEN + 1]);

/*
 * Opens a regular file for reading, resolving `path` and its links as if `root_fd` were "/", or
 * as usual if that is -1. Never opens a FIFO or device. Returns the descriptor or a negative errno.
 */
int open_regular_file(int root_fd, const char *path);
/* The same for a directory. */
int open_directory_in(int root_fd, const char *path);
