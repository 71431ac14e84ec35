/* Tells the BPF program where a probe's fields are. */
#pragma once

#include "capture/bpf/probes/probe.h"
#include "capture/bpf/probes/records.h"
#include "unwind/code/usdt.h"

/* The place in the kernel's struct pt_regs of a register, as in struct operand. */
uint8_t register_word(uint8_t reg);
/* The REG_BIT()s of the registers in which a call passes the probe's fields. */
uint32_t argument_registers(const struct probe *probe, bool is_go);
/* At a function's entry, whose `depth` is set. */
int site_read_arguments(struct site *site, const struct probe *probe, bool is_go,
			struct error *err);
int site_read_usdt_arguments(struct site *site, const struct probe *probe,
			     const struct binary *binary, const struct usdt_probe *usdt,
			     struct error *err);
