#include "cmd/top/terminal.h"

#define NCURSES_NOMACROS

#include <ctype.h>
#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

#include "base/output.h"
#include "cmd/messages.h"
#include "cmd/top/view.h"

/* Its description is in the smallest set of them that any system installs. */
#define FALLBACK_TERM "vt100"
#define ESCAPE_DELAY_MS 50
#define BOX_CORNER "\xe2\x94\x94"

/* What the guard needs. */
struct restoration {
	int terminal_fd, messages_fd, stderr_fd;
	struct termios before, during;
	struct buf sequence;
};

static const char *capability(const char *name)
{
	return tigetstr((char *)name) ?: "";
}

static void print_held_messages(int messages_fd, int to_fd)
{
	char bytes[4096];
	ssize_t len;

	for (off_t at = 0; (len = pread(messages_fd, bytes, sizeof(bytes), at)) > 0; at += len)
		write_fully(to_fd, bytes, len);
}

/* The socket ends when we do. After an orderly end, the guard is killed before that. */
static int guard_terminal(void *context, int socket)
{
	const struct restoration *r = context;
	struct termios now;
	char byte;

	while (read(socket, &byte, 1) < 0 && errno == EINTR)
		continue;
	/* A shell may have been quicker, and set modes of its own. */
	if (tcgetattr(r->terminal_fd, &now) == 0 && now.c_lflag == r->during.c_lflag &&
	    now.c_iflag == r->during.c_iflag)
		tcsetattr(r->terminal_fd, TCSANOW, &r->before);
	write_fully(r->terminal_fd, r->sequence.data, r->sequence.len);
	print_held_messages(r->messages_fd, r->stderr_fd);
	return 0;
}

/* A description may ask for delays, as in "$<2>", which are not for the terminal to see. */
static void add_capability(struct buf *sequence, const char *name)
{
	struct slice text = slice_of(capability(name));

	buf_add_slice(sequence, slice_take_until(&text, '$'));
}

static void start_guard(struct terminal *terminal, const struct termios *before)
{
	AUTO_CLOSE int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	struct restoration r = { .terminal_fd = fd,
				 .messages_fd = terminal->messages_fd,
				 .stderr_fd = terminal->stderr_fd,
				 .before = *before };
	const struct helper_plan plan = {
		.name = "stackpmp-tty",
		.run = guard_terminal,
		.context = &r,
		.socket_type = SOCK_STREAM,
		.kept_fds = (const int[]){ fd, r.messages_fd, r.stderr_fd },
		.kept_count = r.messages_fd < 0 ? 1 : 3,
		.outlives_us = true,
		.has_own_session = true,
	};
	static const char *const undoing[] = { "sgr0", "rmkx", "cnorm", "rmcup" };
	struct error err;

	tcgetattr(fd, &r.during);
	for (size_t i = 0; i < ARRAY_LEN(undoing); i++)
		add_capability(&r.sequence, undoing[i]);
	if (helper_start(&terminal->guard, &plan, &err) < 0)
		say("%s; if stackpmp is killed, type reset", err.message);
	buf_deinit(&r.sequence);
}

static void hold_messages(struct terminal *terminal)
{
	terminal->messages_fd = isatty(STDERR_FILENO) ? memfd_create("stderr", MFD_CLOEXEC) : -1;
	terminal->stderr_fd = -1;
	if (terminal->messages_fd < 0)
		return;
	terminal->stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	dup2(terminal->messages_fd, STDERR_FILENO);
}

/* A static program meets hosts that have no description of the user's terminal. */
static SCREEN *start_curses(bool *is_fallback)
{
	SCREEN *curses = newterm(NULL, stdout, stdin);

	*is_fallback = !curses;
	if (!curses)
		curses = newterm((char *)FALLBACK_TERM, stdout, stdin);
	if (curses && !*capability("cup")) {
		endwin();
		delscreen(curses);
		return NULL;
	}
	return curses;
}

static void choose_colours(void)
{
	static const short colours[ACTIVE_KINDS] = {
		[ACTIVITY_CPU] = COLOR_GREEN,	  [ACTIVITY_QUEUED] = COLOR_YELLOW,
		[ACTIVITY_LOCK] = COLOR_RED,	  [ACTIVITY_DISK] = COLOR_CYAN,
		[ACTIVITY_OTHER] = COLOR_MAGENTA,
	};
	const char *no_colour = getenv("NO_COLOR");

	if ((no_colour && *no_colour) || !has_colors() || start_color() == ERR)
		return;
	use_default_colors();
	for (enum activity kind = 0; kind < ACTIVE_KINDS; kind++)
		init_pair((short)(kind + 1), colours[kind], -1);
}

bool terminal_open(struct terminal *terminal)
{
	const char *type = getenv("TERM") ?: "";
	struct termios before;
	bool is_fallback;

	*terminal = (struct terminal){ 0 };
	if (tcgetattr(STDOUT_FILENO, &before) < 0)
		return false;
	if (!isatty(STDIN_FILENO)) {
		say("stdin is no terminal, so plain frames are printed");
		return false;
	}
	setlocale(LC_CTYPE, "");
	terminal->is_utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	terminal->curses = start_curses(&is_fallback);
	if (!terminal->curses) {
		say("terminfo does not say how to draw on TERM=%s, so plain frames are printed",
		    type);
		return false;
	}
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	choose_colours();
	hold_messages(terminal);
	start_guard(terminal, &before);
	if (is_fallback)
		say("terminfo lacks TERM=%s; drawing as for " FALLBACK_TERM, type);
	return true;
}

void terminal_close(struct terminal *terminal)
{
	if (!terminal->curses)
		return;
	endwin();
	delscreen(terminal->curses);
	terminal->curses = NULL;
	helper_end(&terminal->guard);
	if (terminal->messages_fd < 0)
		return;
	dup2(terminal->stderr_fd, STDERR_FILENO);
	print_held_messages(terminal->messages_fd, STDERR_FILENO);
	close(terminal->messages_fd);
	close(terminal->stderr_fd);
}

size_t terminal_columns(void)
{
	return COLS;
}

size_t terminal_lines(void)
{
	return LINES;
}

static void draw_text(const struct terminal *terminal, struct slice text)
{
	while (text.len) {
		size_t len = MAX(utf8_char_len(text), 1);

		if (len == 1 || terminal->is_utf8)
			addnstr(text.ptr, (int)len);
		else
			addch(slice_starts_with(text, BOX_CORNER) ? '`' : '?');
		text = slice_between(text.ptr + len, slice_end(text));
	}
}

static void draw_marks(struct slice text)
{
	for (size_t i = 0; i < text.len; i++) {
		const char *mark = strchr(ACTIVITY_MARKS, text.ptr[i]);
		int next = i + 1 < text.len ? (unsigned char)text.ptr[i + 1] : ' ';
		bool is_in_name = islower(next) && !strchr(ACTIVITY_MARKS, next);

		addch((unsigned char)text.ptr[i] |
		      (mark && !is_in_name ? COLOR_PAIR((int)(mark - ACTIVITY_MARKS) + 1) : 0));
	}
}

void terminal_show(const struct terminal *terminal, const struct picture *picture)
{
	const int attributes[] = { [STYLE_STRONG] = A_BOLD,
				   [STYLE_BAR] = A_REVERSE,
				   [STYLE_ALERT] = (int)A_BOLD | COLOR_PAIR(ACTIVITY_LOCK + 1),
				   [STYLE_MARKS] = A_NORMAL };
	struct slice rest = buf_slice(&picture->screen.text);

	erase();
	for (int y = 0; y < LINES && rest.len; y++) {
		struct slice line = slice_take_until(&rest, '\n');
		enum line_style style =
			(size_t)y < picture->styles.len ? picture->styles.items[y] : STYLE_PLAIN;

		move(y, 0);
		clrtoeol();
		attrset(attributes[style]);
		if (style == STYLE_BAR)
			hline(' ' | A_REVERSE, COLS);
		if (style == STYLE_MARKS)
			draw_marks(line);
		else
			draw_text(terminal, line);
		attrset(A_NORMAL);
	}
	refresh();
}

int terminal_read_key(void)
{
	static const int keys[][2] = {
		{ ERR, PRESS_NONE },
		{ KEY_UP, PRESS_UP },
		{ KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },
		{ KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP },
		{ KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_BACKSPACE, PRESS_BACKSPACE },
		{ '\b', PRESS_BACKSPACE },
		{ '\177', PRESS_BACKSPACE },
		{ KEY_ENTER, PRESS_ENTER },
		{ '\r', PRESS_ENTER },
	};
	int key = getch();

	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		if (keys[i][0] == key)
			return keys[i][1];
	return key <= UINT8_MAX ? key : PRESS_OTHER;
}

bool terminal_take_message(struct terminal *terminal, struct buf *line)
{
	char bytes[4096];
	off_t end = terminal->messages_fd < 0 ? 0 : lseek(terminal->messages_fd, 0, SEEK_CUR);

	if (end <= terminal->messages_read)
		return false;

	ssize_t len = pread(terminal->messages_fd, bytes, sizeof(bytes),
			    MAX(terminal->messages_read, end - (off_t)sizeof(bytes)));
	struct slice rest = { .ptr = bytes, .len = MAX(len, 0) }, last = rest;

	terminal->messages_read = end;
	while (rest.len)
		last = slice_take_until(&rest, '\n');
	slice_take(&last, "stackpmp: ");
	buf_clear(line);
	buf_add_printable(line, last);
	return true;
}
