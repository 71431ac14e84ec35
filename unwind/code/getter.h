/* Works out, from the code of a small function, where its result lies in memory. */
#pragma once

#include "unwind/code/data_flow.h"

struct getter {
	struct place result, second_result; /* a struct of two words is returned in registers */
};

/*
 * Follows code that has no branch and no call. Whatever cannot be told for certain has
 * BASE_UNKNOWN. A result that is compared with zero stands for the value that was compared.
 */
struct getter getter_follow(struct traced_code code, uint64_t second_argument);

/*
 * The rest follow branches too, and give an unknown place if they find nothing. A field is a place
 * with one load, from the first argument.
 */

/* The first result that is loaded through the first argument, as past a check for NULL. */
struct place result_loaded_by(struct traced_code code);
/* The first field of that size that is loaded; any size if that is 0. */
struct place first_field_loaded_by(struct traced_code code, uint8_t size);
/* Of the fields of 4 or 8 bytes that it loads, or else stores to, the one that lies first. */
struct place lowest_field_used_by(struct traced_code code, enum finding_kind use);
/* Where it stores its argument of that base, in whatever object. */
struct place field_set_by(struct traced_code code, enum place_base argument);
/* The one 32-bit field in which it clears exactly `bits`. */
struct place field_cleared_by(struct traced_code code, uint32_t bits);
