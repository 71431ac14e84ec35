/* What the user has chosen to see, and the keys that change it. */
#pragma once

#include "base/buf.h"
#include "summarize/activity.h"

enum table { TABLE_STATEMENTS, TABLE_FUNCTIONS, TABLE_THREADS, TABLE_BLOCKERS, TABLE_COUNT };

extern const char *const table_names[TABLE_COUNT];

/* Any other key is the byte that it sends. */
enum key {
	PRESS_NONE = -1,
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = '\033',
	PRESS_UP = 256,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_BACKSPACE,
	PRESS_OTHER, /* also a change of the size */
};

struct view {
	enum table table;
	enum activity order; /* ACTIVE_KINDS for all together */
	int64_t span;	     /* how many seconds the table covers */
	bool is_paused;
	int64_t end; /* the second at which those end; it follows the present unless paused */
	struct buf filter;
	bool is_typing;	     /* the filter */
	struct buf selected; /* a row's name, since rows change places */
	bool is_following;   /* that row; until the user moves, the first is selected */
	int64_t moves;	     /* by how many lines the selection or the text is yet to move */
	bool shows_stacks;   /* of the selected row */
	int64_t first_line;
	/* Of the last picture: the seconds in a column of the chart, and the lines of the table. */
	int64_t column_seconds, page_lines;
};

enum key_effect { EFFECT_REDRAW, EFFECT_SAVE, EFFECT_QUIT };

void view_init(struct view *view, enum table table);
void view_deinit(struct view *view);
enum key_effect view_press(struct view *view, int key);
/* Keeps `end` after the first of these seconds. To go past the last ends a pause. */
void view_fit_time(struct view *view, int64_t first, int64_t now);
/* The keys that work now. It fits in 79 columns. */
const char *view_key_list(const struct view *view);
