/*
 * Follows a function's x86-64 or aarch64 code without running it, and tells what it loads, stores,
 * passes on and returns, in terms of its arguments. That shows where a program without debug
 * information keeps things. Each finding holds for some path through the code, which need not be
 * one that a run can take, so check what is read by it.
 */
#pragma once

#include "base/map.h"
#include "unwind/binary.h"
#include "unwind/code/place.h"

struct traced_code {
	struct slice bytes;
	uint64_t elf_addr;
	uint16_t machine;
	const struct binary *binary; /* where jumps and calls out of `bytes` lead; may be NULL */
};

/* A zeroed one assumes nothing. */
struct flow_assumptions {
	struct place second_argument; /* if it is known, such as a constant */
	struct place field;	      /* a load of this gives `field_value` */
	uint64_t field_value;
	bool indexes_are_zero; /* those that cannot be told */
	/* Ends at a branch or a call, and trusts nothing that went through the stack. */
	bool is_straight;
};

/* A jump to a fixed address may be a last call, and is followed. A computed one counts as a call.
 */
enum finding_kind { FOUND_LOAD, FOUND_STORE, FOUND_CALL, FOUND_JUMP, FOUND_RETURN };

#define TRACED_ARGUMENTS 3

struct finding {
	enum finding_kind kind;
	struct place field; /* that is loaded or stored to */
	/* What is stored; the first arguments of a call or jump; the two words that may be
	 * returned. */
	struct place values[TRACED_ARGUMENTS];
	uint64_t target; /* of a call: an elf_addr, or 0 if it is computed */
};

struct data_flow_path;

struct data_flow_trace {
	struct traced_code code;
	struct flow_assumptions assumptions;
	VEC(struct data_flow_path) paths; /* the present one, and those that branch off */
	size_t present_path, steps_left;
	struct map visits, seen_states;
	VEC(struct finding) findings; /* of the last instruction */
	size_t findings_given;
};

/* `assumptions` may be NULL. */
struct data_flow_trace data_flow_trace_of(struct traced_code code,
					  const struct flow_assumptions *assumptions);
void data_flow_trace_deinit(struct data_flow_trace *trace);
/*
 * The next finding, valid until the next call, or NULL. The path on which no branch is taken comes
 * first. Findings may repeat. The work is bounded, and is done only as far as it is asked for.
 */
const struct finding *data_flow_next(struct data_flow_trace *trace);

/* Declares a trace that lasts until the end of the block. */
#define DATA_FLOW_TRACE(name, code, assumptions)                                                   \
	CLEANUP(data_flow_trace_deinit)                                                            \
	struct data_flow_trace name = data_flow_trace_of(code, assumptions)
