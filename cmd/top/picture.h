/* One frame of `top`: lines of printable text that fit the width, each with a style. */
#pragma once

#include "summarize/activity.h"
#include "summarize/brief/screen.h"

/* By enum activity: what stands for each in the chart, so that it needs no colour. */
#define ACTIVITY_MARKS "#~LDo"

enum line_style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_BAR, /* reversed, across the whole width */
	STYLE_ALERT,
	STYLE_MARKS, /* each of ACTIVITY_MARKS has its colour, unless it is part of a name */
};

struct picture {
	struct screen screen;
	VEC(enum line_style) styles; /* by line; may be shorter */
};

static inline void picture_deinit(struct picture *picture)
{
	screen_deinit(&picture->screen);
	VEC_FREE(&picture->styles);
}

static inline void picture_end_line(struct picture *picture, enum line_style style)
{
	*VEC_SLOT(&picture->styles, picture->screen.lines) = style;
	screen_end_line(&picture->screen, "");
}
