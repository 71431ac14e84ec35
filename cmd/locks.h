/* `stackpmp locks`: who waits, and who makes them wait. */
#pragma once

#include "cmd/command.h"

extern const struct command locks_command;
