/*
 * Where a thread of MariaDB or MySQL keeps its statement. The code of exported functions tells that
 * in microseconds. Only where it does not, as in a debug build, is DWARF read.
 */
#pragma once

#include "capture/database/statement_layout.h"

extern const struct server_kind mysql_kind;
