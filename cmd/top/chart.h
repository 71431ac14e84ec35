/* Draws active threads over time, stacked by kind of wait, with the present at the right. */
#pragma once

#include "cmd/top/history.h"
#include "cmd/top/picture.h"

struct chart {
	const struct history *history;
	int64_t now;
	int64_t marked_from, marked_to; /* the seconds that the axis points out */
	size_t height;			/* without the axis and the legend */
};

/* Adds `height` + 2 lines. Returns how many seconds a column stands for. */
int64_t chart_draw(const struct chart *chart, struct picture *picture);
