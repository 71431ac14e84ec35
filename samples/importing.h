/* Where a reader of any kind of file puts what it finds. All three are borrowed. */
#pragma once

#include "samples/sample.h"

struct import {
	struct profile *profile;
	struct sink *sink;
	const struct notices *notices;
};
