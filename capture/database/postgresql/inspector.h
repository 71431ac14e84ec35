/* Adds PostgreSQL's sessions, and who blocks whom among them, to a snapshot. */
#pragma once

#include "capture/process/inspector.h"
#include "samples/sql_mask.h"

/* Any process of a cluster leads to all of it. Borrows the profile. */
struct inspector *postgresql_inspector_create(struct profile *profile, enum query_mode mode);
