/* What an ELF core file says: memory, threads and mapped files. It opens nothing. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/slice.h"
#include "base/vec.h"
#include "unwind/arch.h"

struct core_segment {
	uint64_t start, end;
	struct slice bytes; /* from `start`; short or empty where the rest was not dumped */
	bool is_code;
};

struct core_mapping {
	uint64_t start, end, file_off;
	struct slice path;
};

struct core_thread {
	pid_t tid;
	struct registers regs;
	uint64_t thread_pointer; /* 0 if it is not recorded */
	long syscall;		 /* negative if it is in none, or if that is not recorded */
};

/* Its slices point into the bytes that were parsed. */
struct core_file {
	const struct arch *arch;
	pid_t pid;
	struct slice name;
	uint64_t entry_addr, vdso_addr, program_path_addr;
	uint64_t missing_bytes;		   /* of a file that was cut short */
	VEC(struct core_segment) segments; /* ascending */
	VEC(struct core_mapping) mappings; /* empty if the list is absent */
	VEC(struct core_thread) threads;
};

#define CORE_SIGNATURE_LEN 18

/* Whether the first CORE_SIGNATURE_LEN bytes of a file are those of a core file. */
bool is_core_file(struct slice start);

/* Borrows `bytes`. Call core_file_deinit() whatever it returns. */
int core_file_parse(struct core_file *core, struct slice bytes, struct error *err);
void core_file_deinit(struct core_file *core);

/* NULL if there is none at `addr`. */
const struct core_segment *core_segment_at(const struct core_file *core, uint64_t addr);
/* The dumped memory from `addr` to the end of its segment; empty if there is none. */
struct slice core_memory_at(const struct core_file *core, uint64_t addr);
/* The C string at `addr`; empty if it was not dumped whole. */
struct slice core_string_at(const struct core_file *core, uint64_t addr);
