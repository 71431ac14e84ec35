/*
 * Where a thread of MariaDB or MySQL keeps its statement. The code of exported functions tells that
 * in microseconds. Only where it does not, as in a debug build, is DWARF read.
 */
#pragma once

#include "capture/database/statement_layout.h"

extern const struct server_kind mysql_kind;

/* For a program of that kind. The others are MySQL and its forks. */
bool is_mariadb(const struct server_program *program);
/* Fills a zeroed layout as far as the program's code tells. */
void mysql_statement_layout(const struct server_program *program, struct statement_layout *layout);
/* Where a session points to the words that the process list shows as its state. */
struct place mysql_state_field(const struct server_program *program);
/* The pointer that the function stores through its second argument, or gets through it. */
struct place pointer_exchanged_by(struct traced_code code);
/* The place, if it is one load from the argument and nothing else; otherwise an unknown one. */
struct place plain_field(struct place place);
