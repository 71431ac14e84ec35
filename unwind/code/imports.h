/* Tells which function of another file a call or a jump leads to, by its name in the relocations.
 */
#pragma once

#include "unwind/code/operation.h"

/* Fills `jump`, whose target is a slot of the GOT, if there is a PLT stub at `elf_addr`. */
bool import_read_stub(const struct binary *binary, uint64_t elf_addr, struct operation *jump);

/* Both return a name in the binary's memory, or NULL if no import is there. */
const char *import_in_slot(const struct binary *binary, uint64_t slot);
const char *import_called_before(const struct binary *binary, uint64_t return_elf_addr);
