/*
 * Tells which source file a nameless function is from. MariaDB exports none of InnoDB's functions,
 * but each one that takes a mutex passes its file's name to the instrumentation.
 */
#pragma once

#include "unwind/binary.h"

/* Whether the function that begins there passes on a path that ends in `file`. */
bool function_is_from(const struct binary *program, uint64_t elf_addr, const char *file);
