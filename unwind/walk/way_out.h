/*
 * Finds the frame of code that has neither CFI nor a symbol, by following it forward to where it
 * returns. That covers a stripped musl, PLT stubs, the aarch64 vDSO and generated code.
 */
#pragma once

#include "unwind/walk/code_reader.h"

/*
 * A new rule for the frame at `addr`, or NULL. It is proven if no call lies on the way: one that
 * never returns would lead on into some other function.
 */
struct rule *rule_from_way_out(struct space *space, uint64_t addr, bool interrupted);
/* The same from the start of the function, for a place that comes before any call has returned. */
struct rule *rule_from_way_in(struct space *space, uint64_t entry, uint64_t addr, bool interrupted);
/* Whether a call to `entry` leads to `addr`, and has the rule's CFA there. */
bool way_in_agrees(struct space *space, uint64_t entry, uint64_t addr, const struct rule *rule);
/* Whether the code from `addr` on takes down the frame record at which fp points there. */
bool way_out_pops_frame_record(struct space *space, uint64_t addr);
/*
 * For a function that makes a frame record: whether `addr` lies after its prologue and before its
 * epilogue, because every way on meets a call or a switch or takes the record down, and none makes
 * one.
 */
bool way_out_is_inside_frame(struct space *space, uint64_t addr);
