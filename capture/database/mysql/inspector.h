/* Emits a MariaDB or MySQL server's sessions, who waits for whom, and the causes of its stalls. */
#pragma once

#include "capture/process/inspector.h"
#include "samples/sql_mask.h"

/*
 * It must come after the inspector of queries, whose connection ids tie sessions to threads. Unless
 * it `emits_sessions`, it only warns once if the threads alone do not show all connections.
 */
struct inspector *mysql_inspector_create(struct profile *profile, enum query_mode mode,
					 bool emits_sessions, const struct notices *notices);
