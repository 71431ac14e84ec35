/* From the threads of one snapshot, live or in a core: who waits for whom, and any deadlock. */
#pragma once

#include "capture/process/inspector.h"

enum wait_interest { WAITS_IN_DEADLOCKS, WAITS_ALL };

/*
 * It emits an EVENT_LOCK_WAIT for each such wait. EVENT_DEADLOCK marks a cycle of waits without a
 * timeout, in which no thread ran while all the owners were read a second time.
 */
struct inspector *waits_inspector_create(enum wait_interest interest);
