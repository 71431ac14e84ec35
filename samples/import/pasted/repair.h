/* Undoes what terminals, pagers and logs put inside a line. For the line reader. */
#pragma once

#include "base/buf.h"

/* MongoDB's, whose frames are in its structure and not in its message. It is left as it is. */
bool is_backtrace_record(struct slice line);
/* Removes the position, such as "[390/7275]", that tmux shows over the end of its first line. */
void drop_scroll_position(struct slice *line);

bool needs_repair(struct slice line);
/* The line without escape sequences. Of a log's JSON record: its message's lines, between CRs. */
struct slice repair_line(struct slice line, struct buf *out);

/* Removes a prompt from either end. Returns true if it ended the line, which may then go on. */
bool take_pager_prompt(struct slice *line);

/* rsyslog writes a message of many lines as one, with "#012" between them. */
bool is_syslog_record(struct slice line);
/* Its lines, between CRs. */
struct slice split_syslog_record(struct slice line, struct buf *out);
