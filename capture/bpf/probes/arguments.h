/* Tells the BPF program where a probed function or USDT probe has its arguments. */
#pragma once

#include "capture/bpf/probes/catalog.h"
#include "capture/bpf/probes/records.h"

enum argument_places {
	ARGUMENTS_OF_C,
	ARGUMENTS_IN_GO_REGISTERS,
	ARGUMENTS_ON_GO_STACK,
	ARGUMENTS_UNKNOWN,
};

struct calling_convention {
	enum argument_places arguments;
	uint32_t go_stack_bytes;
	bool has_goroutine;
	int32_t goroutine_offset; /* as in struct site */
};

/* Fails for a function of a Go program that is not understood. */
int calling_convention_of(const struct catalog_file *file, const struct symbol *function,
			  struct calling_convention *out, struct error *err);

/* The word of struct pt_regs that holds a DWARF register, or NO_WORD. */
uint8_t register_word(uint8_t reg);
/* A REG_BIT for each register that must still hold its argument where the function is probed. */
uint32_t argument_registers(const struct probe *probe, enum argument_places places);

/* These add the probe's fields to `site`. The first needs its `depth`, and where it lies. */
int site_read_arguments(struct site *site, const struct probe *probe, const struct binary *binary,
			uint64_t elf_addr, const struct calling_convention *convention,
			struct error *err);
int site_read_usdt_arguments(struct site *site, const struct probe *probe,
			     const struct binary *binary, const struct usdt_probe *usdt,
			     struct error *err);
