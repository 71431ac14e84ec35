/* Turns libdw's call frame information into rules. */
#pragma once

#include "unwind/arch.h"
#include "unwind/walk/rule.h"

/* A new rule for `elf_addr`, or NULL if `cfi` is NULL or does not cover it. */
struct rule *rule_from_cfi(Dwarf_CFI *cfi, const struct arch *arch, uint64_t elf_addr);
/* Whether that rule is one of aarch64's _dl_runtime_resolve, whose CFI needs mending. */
bool cfi_shows_lazy_binding(Dwarf_CFI *cfi, const struct arch *arch, uint64_t elf_addr);
