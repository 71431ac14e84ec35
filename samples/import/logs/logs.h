/* Logs of events, which stackpmp-inputs(7) describes. */
#pragma once

#include "samples/import/format.h"

extern const struct format doris_format, ruby_timeline_format, ros2_format;

/* Reads the ROS 2 trace that is in or below the folder, by running babeltrace2. */
int import_ctf_folder(const struct import *import, const char *path, struct error *err);
