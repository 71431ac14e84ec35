/* Between a server's layout and the program that follows it in a clock's interrupt. */
#pragma once

#include "capture/bpf/sampling/records.h"
#include "capture/database/statement_copy.h"

struct statement_places statement_places_of(const struct statement_source *source);
/* Returns as statement_read() does. */
int statement_from_sample(const struct statement_source *source,
			  const struct sampled_statement *sampled, struct statement_copy *copy);
