/* `stackpmp record`: continuous sampling. */
#pragma once

#include "cmd/command.h"
#include "cmd/options.h"

extern const struct command record_command;

/* For other commands that record. */
option_setter set_record_hz;   /* uint32_t */
option_setter set_record_mode; /* enum record_mode */
