/* What holds for a server or a process as a whole. */
#pragma once

#include "base/buf.h"
#include "summarize/why/parties.h"

/* It begins each line that holds a statement to be run, which must not be wrapped. */
#define CURE_PREFIX "To "

/* Adds a line of sentences for each. The stalls have been found. */
void add_findings(struct buf *out, const struct parties *parties);
/* Adds the cause's text and advice. */
void add_cause_sentences(struct buf *out, const struct profile *p, const struct cause *cause);
/* Whether it is a session that counts against max_connections. */
bool is_client(const struct party_node *node);
