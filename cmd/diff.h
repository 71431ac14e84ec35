/* `stackpmp diff BEFORE AFTER`: what grew and what shrank. */
#pragma once

#include "cmd/command.h"

extern const struct command diff_command;
