/* The same bytes as a probe, as a USDT probe's arguments, and as code for both processors. */
#include "capture/bpf/probes/probe.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/made_up_binary.h"
#include "unwind/code/usdt.h"
#include "unwind/probe_places/probe_places.h"

static void read_as_code(uint16_t machine, struct slice bytes)
{
	CLEANUP(probe_places_deinit) struct probe_places code = { 0 };
	AUTO_FREE char *text = must_strndup(bytes.ptr, bytes.len);
	struct binary *binary = binary_with(machine, bytes);
	struct code_range range = { CODE_AT, CODE_AT + bytes.len };
	struct operand operand;
	struct error err;

	if (usdt_argument(binary, &(struct usdt_probe){ "p", "n", text }, 1, &operand, &err) == 0)
		FUZZ_CHECK(operand.size >= 1 && operand.size <= 8);
	if (probe_places_find(NULL, binary, range, 0, &code, &err) == 0) {
		FUZZ_CHECK(code.entry >= range.start && code.entry < range.end);
		VEC_FOR_EACH (exit, &code.exits)
			FUZZ_CHECK(code_file_offset(binary, exit->elf_addr) == exit->elf_addr);
	}
	find_long_jump(binary, range);
	binary_destroy(binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice bytes = fuzz_bytes(data, size);

#if WITH_BPF
	CLEANUP(probes_deinit) struct probes probes = { 0 };
	struct error err;

	for (struct slice rest = bytes; rest.len;)
		if (probes_add(&probes, slice_take_until(&rest, '\n'), &err) == 0)
			FUZZ_CHECK(*probes.list.items[probes.list.len - 1].pattern);
#endif
	read_as_code(EM_X86_64, bytes);
	read_as_code(EM_AARCH64, bytes);
	return 0;
}
