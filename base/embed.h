/* Puts a source file's bytes into the program. Its object must depend on the file in an mk file. */
#pragma once

#include "base/slice.h"

/* Defines `static struct slice name(void)`. `path` is from the project's root. A NUL follows. */
#define EMBED_FILE(name, path)                                                                     \
	__asm__(".pushsection .rodata\n.balign 8\n"                                                \
		"embedded_" #name ":\n.incbin \"" path "\"\n"                                      \
		"embedded_" #name "_end:\n.byte 0\n.popsection");                                  \
	extern const char embedded_##name[] __attribute__((visibility("hidden")));                 \
	extern const char embedded_##name##_end[] __attribute__((visibility("hidden")));           \
	static struct slice name(void)                                                             \
	{                                                                                          \
		return (struct slice){ embedded_##name, (uintptr_t)embedded_##name##_end -         \
								(uintptr_t)embedded_##name };      \
	}
