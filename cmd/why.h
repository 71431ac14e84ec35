/* `stackpmp why`: follows each wait to whoever ends it. */
#pragma once

#include "cmd/command.h"

extern const struct command why_command;
