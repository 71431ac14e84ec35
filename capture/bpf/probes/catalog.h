/* Lists the files that the targets run, and finds functions and USDT probes in them by name. */
#pragma once

#include "capture/bpf/probes/probe.h"
#include "capture/bpf/user_stack.h"
#include "capture/process/find.h"
#include "unwind/code/usdt.h"
#include "unwind/walk/go_table.h"

struct catalog_file {
	struct binary *binary;
	bool is_executable;
	bool has_go_table;
	struct go_table go;
};

/* Set `stacks`, which is borrowed, and zero the rest. */
struct catalog {
	struct user_stacks *stacks;
	VEC(struct catalog_file) files;
};

struct found_function {
	size_t file;
	struct symbol symbol;
	string_id name, signature; /* in the profile; as in struct frame */
};

struct found_functions {
	VEC(struct found_function) list;
};

/* `modules` are paths as the first process sees them, or else as we do. */
int catalog_fill(struct catalog *catalog, const struct pids *pids, const char *const *modules,
		 size_t module_count, struct error *err);
void catalog_deinit(struct catalog *catalog);

static inline struct symbolizer *catalog_symbolizer(const struct catalog *catalog)
{
	return unwinder_symbolizer(catalog->stacks->unwinder);
}

/* Fails for a Go program of a version whose runtime is not understood. */
int catalog_check_go_version(const struct catalog_file *file, struct error *err);
/* Whether the probe's @LIBRARY, if it has one, means this file. */
bool catalog_file_matches(const struct catalog_file *file, const struct probe *probe);
bool usdt_matches(const struct usdt_probe *usdt, const struct probe *probe, const char *pattern);
/* Appends the functions that the probe names, each address once, in order. No .cold part is one. */
void catalog_find_functions(struct catalog *catalog, const struct probe *probe,
			    struct found_functions *out);

/* Fails, saying that `pattern`, which is one of the probe's, matches nothing, and what is near. */
int catalog_refuse(struct catalog *catalog, const struct probe *probe, const char *pattern,
		   struct error *err);
/* Appends a line for each match of any of `probes`, sorted, and written as a probe. */
void catalog_list(struct catalog *catalog, const struct probes *probes, struct buf *out);
