/* Ctrl-C, SIGTERM and SIGHUP ask a command to finish with what it has. A later one ends it. */
#pragma once

#include "base/compiler.h"

void interrupt_catch(void);
bool interrupt_arrived(void);
