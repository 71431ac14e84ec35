/* How to get from one frame to its caller at one address. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/snapshot.h"

enum location_kind {
	LOCATION_UNDEFINED,
	LOCATION_AT_CFA,	/* saved in memory at CFA + offset */
	LOCATION_REGISTER,	/* the value is register `base` + offset */
	LOCATION_EXPRESSION,	/* the value of a DWARF expression */
	LOCATION_AT_EXPRESSION, /* saved in memory at the value of one */
};

struct location {
	uint8_t kind;
	uint8_t reg; /* which register it restores, in rule.saved */
	uint8_t base;
	uint8_t op_count;
	int32_t offset;
	Dwarf_Op *ops; /* owned */
};

enum rule_source {
	RULE_NONE, /* only a frame-pointer chain could go on from here */
	RULE_CFI,
	RULE_CODE,     /* read off the instructions; its result must be checked */
	RULE_DEAD_END, /* the caller is known to be out of reach */
};

/* A function, or the hot or cold part of one, as elf_addrs. */
struct code_range {
	uint64_t start, end;
};

/* What the instructions say of a frame whose CFI needs a frame pointer. */
struct frame_size {
	bool examined;
	uint64_t entry; /* of the function, also for its cold part; 0 if it was not found */
	uint32_t depth; /* CFA - sp, or 0 if that varies */
	bool only_called_directly;
};

/* The functions in which Go's runtime changes to the system stack. */
enum go_switch_kind { GO_SWITCH_NONE, GO_SWITCH_SAVED, GO_SWITCH_CLOCK };

struct rule {
	enum rule_source source;
	bool is_signal_frame;
	bool interrupts_caller; /* the return address is where the caller was stopped, at any place
				 */
	bool switches_stack;	/* the caller's frame may lie anywhere */
	bool is_no_return_addr; /* a caller cannot be here: no call precedes the address */
	bool is_proven;		/* for RULE_CODE: it holds whoever the caller is */
	struct location cfa;
	struct location return_addr; /* undefined in the outermost frame */
	uint32_t kept;		     /* registers that the caller has unchanged */
	/* For RULE_CODE, as elf_addrs: a direct call to the first proves it, to the second not. */
	uint64_t entry, refuted_entry;
	struct frame_size size;
	/* With a kind, `entry` is set too, and the CFA lies `go_depth` above the original sp. */
	enum go_switch_kind go_switch;
	uint32_t go_depth;
	uint8_t saved_count;
	struct location saved[];
};

static inline struct location at_cfa(unsigned reg, int32_t offset)
{
	return (struct location){ .kind = LOCATION_AT_CFA, .reg = reg, .offset = offset };
}

static inline struct location register_plus(unsigned reg, int32_t offset)
{
	return (struct location){ .kind = LOCATION_REGISTER, .base = reg, .offset = offset };
}

/* A zeroed rule with room for `saved_capacity` saved registers. */
struct rule *rule_create(size_t saved_capacity);
/* The kernel has saved these registers from `cfa` on, and then the pc. NULL stands for 0, 1, ... */
struct rule *rule_of_signal_frame(struct location cfa, const uint8_t *regs, int count);
void rule_destroy(struct rule *rule);

static inline void rule_destroy_indirect(struct rule **rule)
{
	if (*rule)
		rule_destroy(*rule);
}

#define AUTO_RULE CLEANUP(rule_destroy_indirect) struct rule *

enum eval_result { EVAL_OK, EVAL_UNKNOWN_REG, EVAL_PAST_COPY, EVAL_INVALID };

/* The frame in which locations are evaluated. */
struct eval {
	const struct snapshot *snap;
	const struct registers *regs;
	unsigned pc_reg; /* the DWARF number that stands for the pc in expressions */
	uint64_t cfa;
	uint64_t missing_addr; /* set with EVAL_PAST_COPY */
};

static inline enum eval_result eval_read_word(struct eval *e, uint64_t addr, uint64_t *word)
{
	if (snapshot_read_word(e->snap, addr, word))
		return EVAL_OK;
	e->missing_addr = addr;
	return EVAL_PAST_COPY;
}

enum eval_result location_eval(const struct location *location, struct eval *e, uint64_t *value);
