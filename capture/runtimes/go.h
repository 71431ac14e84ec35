/*
 * The inspector of Go programs. It adds a sample for each goroutine that is on no thread, and tells
 * which of them wait for one mutex or channel. It stops nothing.
 */
#pragma once

#include "capture/process/inspector.h"

/* Goroutines are read if they are asked for, or else for their waits. */
struct go_options {
	bool is_asked_for, no_runtimes;
	bool wants_waits;
	const struct notices *notices;
};

struct inspector *go_inspector_create(const struct go_options *options);
