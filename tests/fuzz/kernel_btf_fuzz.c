/* The kernel's BTF. An input is its types, behind a header and names that are given. */
#include <linux/btf.h>

#include "tests/fuzz/fuzz.h"

#if WITH_BPF
#include "capture/bpf/kernel_btf.h"

static void look_up(struct slice data)
{
	CLEANUP(kernel_btf_close) struct kernel_btf btf = { 0 };
	struct kernel_member member;

	if (kernel_btf_parse(&btf, data) < 0)
		return;

	uint32_t id = kernel_btf_struct(&btf, "a");

	FUZZ_CHECK(id < btf.offset_by_id.len);
	FUZZ_CHECK(!id || kernel_btf_function(&btf, "a") != id);
	if (kernel_btf_member(&btf, id, "a.b", &member))
		FUZZ_CHECK(kernel_btf_member(&btf, id, "a", &member));
	kernel_btf_member(&btf, 1, "b", &member);
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
#if WITH_BPF
	static const char names[] = "\0a\0b";
	CLEANUP(buf_deinit) struct buf whole = { 0 };
	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .str_len = sizeof(names),
				     .type_off = sizeof(names),
				     .type_len = size };

	buf_add(&whole, &header, sizeof(header));
	buf_add(&whole, names, sizeof(names));
	buf_add_slice(&whole, fuzz_bytes(data, size));
	look_up(buf_slice(&whole));
	look_up(fuzz_bytes(data, size));
#endif
	return 0;
}
