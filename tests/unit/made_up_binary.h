/* An ELF image that holds nothing but some code. */
#pragma once

#include "unwind/binary.h"

#define CODE_AT 0x100

static inline struct binary *binary_with(uint16_t machine, struct slice code)
{
	size_t size = CODE_AT + code.len;
	char *image = must_alloc(size, 1);
	Elf64_Ehdr header = { { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			      .e_machine = machine,
			      .e_phoff = sizeof(header),
			      .e_phentsize = sizeof(Elf64_Phdr),
			      .e_phnum = 1 };
	Elf64_Phdr segment = { .p_type = PT_LOAD, .p_filesz = size };
	struct binary *binary;
	struct error err;

	memcpy(image, &header, sizeof(header));
	memcpy(image + sizeof(header), &segment, sizeof(segment));
	memcpy(image + CODE_AT, code.ptr, code.len);
	if (binary_open_image(image, size, "made up", -1, &binary, &err) < 0)
		abort();
	return binary;
}
