/* What a thread is doing, in the few kinds by which the load of a server is told. */
#pragma once

#include "summarize/rules/rules.h"

/* Their names are in metrics, so they are never reworded. */
enum activity {
	ACTIVITY_CPU,
	ACTIVITY_QUEUED, /* for a CPU */
	ACTIVITY_LOCK,	 /* as far as its stack or its wait event shows */
	ACTIVITY_DISK,
	ACTIVITY_OTHER, /* any other wait that is not known to be idle */
	ACTIVITY_IDLE,
};

/* A thread in any of the kinds before ACTIVITY_IDLE is active. */
#define ACTIVE_KINDS ACTIVITY_IDLE

const char *activity_name(enum activity activity);
enum activity sample_activity(const struct profile *profile, struct rules *rules,
			      const struct sample *sample);
