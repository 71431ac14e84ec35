/* Takes customers' data out of SQL. */
#pragma once

#include "base/buf.h"

enum query_mode { QUERIES_OFF, QUERIES_MASKED, QUERIES_RAW };
enum sql_dialect { SQL_MYSQL, SQL_POSTGRESQL };

/*
 * Adds the statement with a ? for each string and number, comments emptied, one blank for
 * each run of white space, and (?, ...) for the values after IN. Where the session's settings
 * decide how far a string goes, the rest of the statement becomes "...". The statement may be cut
 * anywhere.
 */
void sql_add_masked(struct buf *out, struct slice sql, enum sql_dialect dialect);
