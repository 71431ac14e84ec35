/* Undoes what tickets, chats and web pages, and the people who use them, add to a line. */
#pragma once

#include "base/buf.h"

/* Asked once of many lines, so that text without any is spared remove_markup(). */
bool has_markup(struct slice text);

/*
 * Adds the line without HTML's entities, odd spaces and a remark after an arrow, and with CRs
 * around each fence. Quoted strings are users' text, and stay as they are.
 */
void remove_markup(struct slice line, struct buf *out);
