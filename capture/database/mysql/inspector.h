/* Emits a MariaDB or MySQL server's sessions, who waits for whom, and the causes of its stalls. */
#pragma once

#include "capture/process/inspector.h"
#include "samples/sql_mask.h"

/* It must come after the inspector of queries, whose connection ids tie sessions to threads. */
struct inspector *mysql_inspector_create(struct profile *profile, enum query_mode mode);
