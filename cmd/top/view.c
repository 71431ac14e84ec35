#include "cmd/top/view.h"

#define DEFAULT_SPAN 10
#define MAX_FILTER_LEN 200

const char *const table_names[TABLE_COUNT] = {
	[TABLE_STATEMENTS] = "statements",
	[TABLE_FUNCTIONS] = "functions",
	[TABLE_THREADS] = "threads",
	[TABLE_BLOCKERS] = "blockers",
};

static const int64_t spans[] = { 1, 3, DEFAULT_SPAN, 30, 60, 300 };

void view_init(struct view *view, enum table table)
{
	*view = (struct view){ .table = table, .order = ACTIVE_KINDS, .span = DEFAULT_SPAN };
}

void view_deinit(struct view *view)
{
	buf_deinit(&view->filter);
	buf_deinit(&view->selected);
}

static void show_table(struct view *view, enum table table)
{
	view->table = table;
	view->shows_stacks = false;
	view->is_following = false;
	view->first_line = 0;
	buf_clear(&view->selected);
}

static void change_span(struct view *view, bool is_longer)
{
	size_t at = 0;

	while (spans[at] != view->span)
		at++;
	view->span = spans[is_longer ? MIN(at + 1, ARRAY_LEN(spans) - 1) : at - (at > 0)];
}

static void type_filter(struct view *view, int key)
{
	struct buf *filter = &view->filter;
	size_t len = filter->len;

	view->is_typing = key != PRESS_ENTER && key != PRESS_ESCAPE;
	if (key == PRESS_ESCAPE) {
		buf_clear(filter);
	} else if (key == PRESS_BACKSPACE) {
		while (len && (filter->data[--len] & 0xc0) == 0x80)
			continue;
		buf_truncate(filter, len);
	} else if (key >= ' ' && key <= UINT8_MAX && len < MAX_FILTER_LEN) {
		buf_add_char(filter, (char)key);
	}
}

static void move(struct view *view, int key)
{
	switch (key) {
	case PRESS_UP:
	case 'k':
		view->moves--;
		break;
	case PRESS_DOWN:
	case 'j':
		view->moves++;
		break;
	case PRESS_PAGE_UP:
		view->moves -= view->page_lines;
		break;
	case PRESS_PAGE_DOWN:
		view->moves += view->page_lines;
		break;
	case PRESS_LEFT:
	case '<':
		view->is_paused = true;
		view->end -= view->column_seconds;
		break;
	case PRESS_RIGHT:
	case '>':
		view->end += view->column_seconds;
		break;
	case PRESS_ENTER:
		view->shows_stacks = !view->shows_stacks && view->selected.len;
		view->first_line = 0;
		break;
	case PRESS_ESCAPE:
		if (!view->shows_stacks)
			buf_clear(&view->filter);
		view->shows_stacks = false;
		view->first_line = 0;
		break;
	default:
		break;
	}
}

enum key_effect view_press(struct view *view, int key)
{
	if (view->is_typing)
		type_filter(view, key);
	else if (key == 'q')
		return EFFECT_QUIT;
	else if (key == 'w')
		return EFFECT_SAVE;
	else if (key >= '1' && key < '1' + TABLE_COUNT)
		show_table(view, key - '1');
	else if (key == '\t')
		show_table(view, (view->table + 1) % TABLE_COUNT);
	else if (key == 's')
		view->order = (view->order + 1) % (ACTIVE_KINDS + 1);
	else if (key == '/')
		view->is_typing = true;
	else if (key == 'p' || key == ' ')
		view->is_paused = !view->is_paused;
	else if (key == '+' || key == '-')
		change_span(view, key == '+');
	else
		move(view, key);
	return EFFECT_REDRAW;
}

void view_fit_time(struct view *view, int64_t first, int64_t now)
{
	view->is_paused &= view->end <= now;
	view->end = view->is_paused ? MIN(MAX(view->end, first + 1), now) : now;
}

const char *view_key_list(const struct view *view)
{
	if (view->is_typing)
		return "Type what the rows must contain.  Enter:done  Esc:no filter";
	if (view->table == TABLE_BLOCKERS)
		return "Tab:table /:filter p:pause <>:time Up,Down:scroll w:save q:quit";
	if (view->shows_stacks)
		return "Esc:back s:sort /:filter p:pause <>:time +-:span Up,Down:scroll w:save q:quit";
	return "Tab:table s:sort /:filter p:pause <>:time +-:span Enter:stacks w:save q:quit";
}
