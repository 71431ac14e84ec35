/* `stackpmp trace`: function calls and USDT probes, timed. */
#pragma once

#include "cmd/command.h"

extern const struct command trace_command;
