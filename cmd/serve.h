/* `stackpmp serve`: a recorder that is always on. Its parts are in cmd/serve/. */
#pragma once

#include "cmd/command.h"

extern const struct command serve_command;
