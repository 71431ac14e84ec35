/* Has helper processes look up batches of addresses in DWARF, as many at a time as there are CPUs.
 */
#pragma once

#include "base/buf.h"
#include "unwind/symbols/batch.h"
#include "unwind/symbols/dwarf_helper.h"
#include "unwind/symbols/symbol_options.h"

enum lookup_fault { LOOKUP_OTHER_FAULT, LOOKUP_CRASHED, LOOKUP_STUCK_ON_CACHE };

struct dwarf_lookup {
	const struct dwarf_source *source;
	struct batch batch;
	/*
	 * A helper that stays for the source's later batches, so that nothing is inflated twice. It
	 * is started if need be, and ended after a failure. With NULL, a passing one is used.
	 */
	struct helper *kept_helper;

	/* The result, which starts zeroed. */
	char *failure; /* why there are no records, or NULL */
	enum lookup_fault fault;
	struct slice records; /* within `reply` */
	uint8_t flags;	      /* enum reply_flags */
	struct buf reply;
};

/* Frees the result, and zeroes all. */
void dwarf_lookup_deinit(struct dwarf_lookup *lookup);
/* Whether reading the source takes less time than starting a helper for it alone. */
bool dwarf_source_is_small(const struct dwarf_source *source);
/* How many lookups run at a time. */
size_t dwarf_lookup_lanes(void);
/* A lookup that takes more than `patience_s` seconds fails. The array is reordered. */
void dwarf_lookups_run(struct dwarf_lookup **lookups, size_t count,
		       const struct symbol_options *options);
