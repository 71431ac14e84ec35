/* The words for a party, for what it does and for what it holds. All add printable text. */
#pragma once

#include "base/buf.h"
#include "samples/label.h"
#include "summarize/why/parties.h"

/* "connection 19", "process 3729 \"logger\"", "thread 7", "goroutine 5" or "transaction 'a'". */
void add_party_name(struct buf *out, const struct parties *parties, const struct party_node *node);
/* The pid of a session's server if there are several, whose ids of connections overlap; else 0. */
int32_t server_to_name(const struct parties *parties, const struct party_node *node);
/* Says where the statement that follows is to be run; nothing for a pid of 0. */
void add_server_of_statement(struct buf *out, int32_t pid);
/* The noun that add_party_name() begins with. */
const char *party_noun(const struct parties *parties, const struct party_node *node,
		       bool is_plural);
/* "app@10.0.3.7"; nothing if neither is known. */
void add_account(struct buf *out, const struct profile *p, const struct db_session *session);
/* "idle for 41 s, in a transaction", or "asleep for 44 s in nanosleep < main". */
void add_activity(struct buf *out, const struct parties *parties, struct labeler *labeler,
		  const struct party_node *node);
/* The system call, if any, and the frames that tell something. */
void add_place(struct buf *out, const struct parties *parties, struct labeler *labeler,
	       const struct party_node *node);

/* What follows "waits": "for an exclusive metadata lock on shop.orders", "to read from ...". */
void add_wanted(struct buf *out, const struct profile *p, const struct wait *wait);
/* "holds a shared metadata lock on shop.orders". */
void add_held(struct buf *out, const struct profile *p, const struct wait *wait,
	      const struct blocker *blocker);

static inline void add_string(struct buf *out, const struct profile *p, string_id text)
{
	buf_add_printable(out, profile_string(p, text));
}
