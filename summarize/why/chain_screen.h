/* Draws a stall: the ends of its chains, and below each the tree of those that wait for it. */
#pragma once

#include "samples/label.h"
#include "summarize/brief/screen.h"
#include "summarize/why/stalls.h"

/* It borrows all. */
struct chain_screen {
	const struct parties *parties;
	struct labeler *labeler;
	struct screen *screen;
	bool shows_all; /* every party has a line of its own */
};

void chain_screen_add_stall(const struct chain_screen *chains, const struct stall *stall);
