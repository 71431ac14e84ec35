/*
 * The terminal at stdin and stdout, through ncurses. While it is open, what is said on a stderr
 * that is a terminal is held back, and printed at the end. A helper process restores the terminal
 * if we are killed or crash.
 */
#pragma once

#include "base/helper.h"
#include "cmd/top/picture.h"

struct terminal {
	void *curses; /* NULL unless it is open */
	bool is_utf8;
	int messages_fd, stderr_fd; /* -1 if nothing is held back */
	off_t messages_read;
	struct helper guard;
};

/* False if there is no terminal that can show a picture. Says why, if stdout is one. */
bool terminal_open(struct terminal *terminal);
/* Accepts one that is zeroed or did not open. */
void terminal_close(struct terminal *terminal);

size_t terminal_columns(void);
size_t terminal_lines(void);
void terminal_show(const struct terminal *terminal, const struct picture *picture);
/* The next key (cmd/top/view.h), without waiting. */
int terminal_read_key(void);
/* Whether something was said since the last call. If so, `line` is replaced by its last line. */
bool terminal_take_message(struct terminal *terminal, struct buf *line);
