/* The secret of --token-file. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Refuses a file that every user can read, and a token that is short or no word of ASCII. */
int token_read(const char *path, struct buf *token, struct error *err);
/* The time that it takes depends only on the length of `shown`. The token is not empty. */
bool token_matches(struct slice token, struct slice shown);
