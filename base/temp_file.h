/* Room on disk for what would otherwise fill memory. */
#pragma once

#include <stdbool.h>

/* $TMPDIR, or else `fallback`. */
const char *temp_folder(const char *fallback);
/* A nameless file in $TMPDIR or /tmp. Fails like open(). */
int temp_file_open(void);
/* False if the file's disk is nearly full: it may be the one that a server writes to. */
bool disk_has_room(int fd);
