/* Puts a frame together: the title, the chart, the verdict, the table and the keys. */
#pragma once

#include "cmd/top/monitor.h"
#include "cmd/top/picture.h"
#include "cmd/top/rows.h"

/* Borrows all. */
struct layout {
	struct monitor *monitor;
	struct view *view;
	struct rows *rows;
	size_t columns, lines;
	bool has_keys;	     /* without, nothing is selected and no blank lines fill the frame */
	const char *message; /* printable; may be empty */
};

/* Also carries out the view's moves. The picture must be zeroed. */
void layout_draw(const struct layout *layout, struct picture *picture);
/* The one that belongs to the view's time, or NULL. */
const struct verdict *shown_verdict(const struct monitor *monitor, const struct view *view);
