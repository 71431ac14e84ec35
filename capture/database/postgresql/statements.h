/* Where a PostgreSQL backend keeps its statement: in exported variables. */
#pragma once

#include "capture/database/statement_layout.h"

extern const struct server_kind postgresql_kind;
