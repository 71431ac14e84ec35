/*
 * A session that waits for one of InnoDB's locks keeps its state, such as "Updating", and a
 * stripped server's stack does not show that wait either. This gives such a sleeper a wait event
 * that does.
 */
#pragma once

#include "capture/process/inspector.h"

/* For live processes. It must come after the inspector of queries. Borrows the profile. */
struct inspector *row_wait_events_inspector_create(struct profile *profile);
