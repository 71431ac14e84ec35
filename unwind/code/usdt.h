/* The USDT probes of a binary, from its SystemTap notes. */
#pragma once

#include "unwind/binary.h"

#define OPERAND_NO_REG 0xff
#define OPERAND_PC 0xfe

/* The texts are in the binary's memory. */
struct usdt_probe {
	const char *provider, *name, *arguments;
	uint64_t elf_addr;
	uint64_t semaphore; /* the elf_addr of a counter that must be raised to enable it, or 0 */
};

/* offset + base + index * scale, or what memory holds there. Registers have DWARF's numbers. */
struct operand {
	int64_t offset;
	uint8_t base, index, scale;
	uint8_t size;
	bool is_signed, is_in_memory;
};

/* Iterates, from *position == 0 until it returns false. A name may come at many addresses. */
bool usdt_next(const struct binary *binary, size_t *position, struct usdt_probe *probe);
/* Whether the probe is where its note says: there is a nop. */
bool usdt_is_in_place(const struct binary *binary, const struct usdt_probe *probe);
/* Where its argument number `index`, from 0, is. */
int usdt_argument(const struct binary *binary, const struct usdt_probe *probe, unsigned index,
		  struct operand *out, struct error *err);
