/*
 * Keeps a reserve of file descriptors, so that a file that is needed for a moment can always be
 * opened. Whoever would hold a descriptor for long asks here first, and otherwise does without.
 */
#pragma once

#include "base/error.h"

/* Raises the soft limit to the hard one. Programs that are started afterwards inherit that. */
void descriptors_raise_limit(void);

enum descriptor_use {
	DESCRIPTOR_ESSENTIAL,  /* without it, a fallback must be taken */
	DESCRIPTOR_HELPFUL,    /* it adds detail */
	DESCRIPTOR_CONVENIENT, /* one of many that mostly save time; these may take half of all */
};

/*
 * Whether `fd`, which was just opened, lies in the reserve and should soon be closed. The kernel
 * hands out the lowest free number, so a high one means that few are left.
 */
bool descriptor_is_scarce(int fd, enum descriptor_use use);
/* Warns, once in a run, if any descriptor has been scarce. */
void descriptors_report_scarcity(const struct notices *notices);
/* Whether a negative errno says that we lack descriptors or memory, and so nothing of the target.
 */
bool is_shortage(int error);
