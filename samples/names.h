/* Function names: demangling, and the short form that reports show. */
#pragma once

#include "samples/profile.h"

/*
 * Sets frame->name and frame->signature from a function's name as a symbol table, DWARF or a dump
 * spells it, mangled (C++, Rust) or not, and adds FRAME_VERSIONED for an @@VERSION suffix.
 *
 * The short name has no return type, parameters, template arguments, qualifiers, ABI tag,
 * @VERSION, [clone .cold] or Rust hash. It keeps operator(), operator<<, (anonymous namespace)
 * and {lambda#1}. Shortening a short name changes nothing.
 */
void frame_set_function(struct profile *p, struct frame *frame, struct slice symbol);
