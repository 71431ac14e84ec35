/*
 * The inspector of Go programs. It adds a sample for each goroutine that is on no thread, and tells
 * which of them wait for one mutex or channel. It stops nothing.
 */
#pragma once

#include "capture/process/inspector.h"

enum goroutine_interest {
	GOROUTINES_NONE,
	GOROUTINES_IF_ANY,
	GOROUTINES_ASKED_FOR, /* it is worth a warning if no target is a Go program */
};

struct go_options {
	enum goroutine_interest interest;
	bool wants_waits;
	const struct notices *notices;
};

struct inspector *go_inspector_create(const struct go_options *options);
