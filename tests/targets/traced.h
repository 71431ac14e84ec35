/* For programs whose calls are counted. */
#pragma once

#include "tests/targets/target.h"

/* Neither inlined nor cloned, and no caller relies on its body. */
#ifdef __clang__
#define TRACED __attribute__((noinline))
#else
#define TRACED __attribute__((noipa))
#endif
