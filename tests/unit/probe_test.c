/* Probes as users write them, USDT notes, and where probes go in machine code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/buf.h"
#include "capture/bpf/probes/events.h"
#include "tests/unit/made_up_binary.h"
#include "unwind/arch.h"
#include "unwind/code/operation.h"
#include "unwind/code/usdt.h"
#include "unwind/probe_places/probe_places.h"

#define CODE(bytes) ((struct slice){ bytes, sizeof(bytes) - 1 })

static struct error err;

static const struct probe *parse(struct probes *probes, const char *text)
{
	assert_int_equal(probes_add(probes, slice_of(text), &err), 0);
	return &probes->list.items[probes->list.len - 1];
}

static void places_keep_their_blanks_and_signs(void **state)
{
	CLEANUP(probes_deinit) struct probes probes = { 0 };
	const struct probe *probe =
		parse(&probes, " f(char const*, argument) const@libx.so a=arg1 ");

	assert_string_equal(probe->pattern, "f(char const*, argument) const");
	assert_string_equal(probe->library, "libx.so");
	assert_int_equal(probe->field_count, 1);
	assert_string_equal(parse(&probes, "A::operator=(A const&)")->pattern,
			    "A::operator=(A const&)");
	assert_string_equal(parse(&probes, "operator== x=arg0")->pattern, "operator==");
	probe = parse(&probes, "usdt:p:a..p:b");
	assert_int_equal(probe->kind, PROBE_USDT_SPAN);
	assert_string_equal(probe->provider, "p");
	assert_string_equal(probe->pattern, "a");
	assert_string_equal(probe->end_pattern, "b");
}

static void wrong_probes_are_refused_with_the_cause(void **state)
{
	static const char *const rows[][2] = {
		{ "", "a name is missing" },
		{ "f@", "a name is missing" },
		{ "usdt:a..", "a name is missing" },
		{ "f arg0", "is no field" },
		{ "f a=arg", "is no field" },
		{ "f a=*", "is no field" },
		{ "f a=*9lives", "is no field" },
		{ "f a=arg0->get", "is no field" },
		{ "f a=arg0->0->get()", "is no field" },
		{ "f a=arg0->1->2->3", "is no field" },
		{ "f a=arg0->99999999999", "is no field" },
		{ "f a=arg0:float", "is no type" },
		{ "f a=arg0:", "is no type" },
		{ "f a=arg0:1=", "is no type" },
		{ "f a=arg0?a=1", "earlier field" },
		{ "f a=arg0:1=x b=arg1?a=y", "earlier field" },
		{ "f a=arg0 a=arg1", "two fields" },
		{ "f a=arg0 b=arg0 c=arg0 d=arg0 e=arg0 f=arg0 g=arg0", "at most 6" },
		{ "f a=arg0:str b=arg0:str c=arg0:str d=arg0:str e=arg0:str", "at most 4" },
	};
	struct probes probes = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		assert_int_equal(probes_add(&probes, slice_of(rows[i][0]), &err), -EINVAL);
		if (!strstr(err.message, rows[i][1]))
			fail_msg("%s: %s", rows[i][0], err.message);
	}
	assert_int_equal(probes.list.len, 0);
}

static void every_shipped_group_parses(void **state)
{
	CLEANUP(probes_deinit) struct probes probes = { 0 };
	struct error listing;
	size_t count = 0;

	assert_int_equal(probes_add_group(&probes, "?", NULL, 0, &listing), -EINVAL);
	for (char *rest = strstr(listing.message, "among ") + 6, *name;
	     (name = strtok_r(rest, ", ", &rest)); count++) {
		size_t before = probes.list.len;

		assert_int_equal(probes_add_group(&probes, name, NULL, 0, &err), 0);
		assert_true(probes.list.len > before);
	}
	assert_true(count >= 15);
}

struct text_sink {
	struct sink sink;
	string_id text;
};

static void keep_text(struct sink *sink, const struct event *event)
{
	CONTAINER_OF(sink, struct text_sink, sink)->text = (string_id)event->fields[0].value;
}

static const char *text_of_span(struct event_maker *maker, int number, uint64_t duration_ns)
{
	struct text_sink sink = { { .add_event = keep_text } };
	struct span_record record = { { RECORD_SPAN, .duration_ns = duration_ns } };

	record.text_len = sprintf(record.text, "%-1000d", number) + 1;
	event_maker_add(maker, (struct slice){ (char *)&record, sizeof(record) }, &sink.sink);
	return profile_text(maker->stacks->profile, sink.text);
}

static void when_texts_take_too_much_memory_only_slow_spans_keep_theirs(void **state)
{
	CLEANUP(probes_deinit) struct probes probes = { 0 };
	CLEANUP(plan_deinit) struct plan plan = { 0 };
	CLEANUP(profile_deinit) struct profile profile;
	CLEANUP(event_maker_deinit)
	struct event_maker maker = { &plan, &(struct user_stacks){ &profile } };

	profile_init(&profile);
	VEC_PUSH(&plan.points, { parse(&probes, "f query=arg0:str") });
	for (int i = 0; i < 70000; i++)
		text_of_span(&maker, i, 5);
	assert_in_range(maker.dropped_texts, 70000 - 64 * MIB / 1000, 10000);
	assert_string_equal(text_of_span(&maker, -1, 5), "(left out)");
	assert_memory_equal(text_of_span(&maker, 7, 5), "7 ", 2);
	assert_memory_equal(text_of_span(&maker, -2, 6), "-2 ", 3);
}

static void expect_operand(uint16_t machine, const char *arguments, unsigned index,
			   const char *expected)
{
	struct binary *binary = binary_with(machine, CODE(""));
	struct operand o;
	int rc =
		usdt_argument(binary, &(struct usdt_probe){ "p", "n", arguments }, index, &o, &err);
	AUTO_FREE char *found =
		rc < 0 ? must_strdup("refused")
		       : must_format("%c%d %s%ld+r%d+r%d*%d", o.is_signed ? 's' : 'u', o.size,
				     o.is_in_memory ? "at " : "", (long)o.offset, o.base, o.index,
				     o.scale);

	binary_destroy(binary);
	assert_string_equal(found, expected);
}

static void usdt_operands_of_both_processors(void **state)
{
	expect_operand(EM_X86_64, "8@%rbx -4@%r15d", 1, "s4 0+r15+r255*1");
	expect_operand(EM_X86_64, "-4@$-7", 0, "s4 -7+r255+r255*1");
	expect_operand(EM_X86_64, "2@-136(%rbp)", 0, "u2 at -136+r6+r255*1");
	expect_operand(EM_X86_64, "8@16(%rax,%rdx,8)", 0, "u8 at 16+r0+r1*8");
	expect_operand(EM_X86_64, "1@%ah", 0, "refused");
	expect_operand(EM_X86_64, "8@%xmm0", 0, "refused");
	expect_operand(EM_X86_64, "4@unknown(%rip)", 0, "refused");
	expect_operand(EM_X86_64, "16@%rax", 0, "refused");
	expect_operand(EM_AARCH64, "-4@[sp, 12] 8@x19", 0, "s4 at 12+r31+r255*1");
	expect_operand(EM_AARCH64, "-4@[sp, 12] 8@x19", 1, "u8 0+r19+r255*1");
	expect_operand(EM_AARCH64, "-4@5", 0, "s4 5+r255+r255*1");
}

/* "ENTRY+DEPTH:" and the exits, as offsets. */
static void expect_places(uint16_t machine, struct slice bytes, uint32_t kept, const char *expected)
{
	CLEANUP(probe_places_deinit) struct probe_places code = { 0 };
	CLEANUP(buf_deinit) struct buf found = { 0 };
	struct binary *binary = binary_with(machine, bytes);

	if (probe_places_find(NULL, binary, (struct code_range){ CODE_AT, CODE_AT + bytes.len },
			      kept, &code, &err) < 0)
		buf_add_text(&found, "refused");
	else
		buf_format(&found, "%d+%u:", (int)code.entry - CODE_AT, code.entry_depth);
	VEC_FOR_EACH (exit, &code.exits)
		buf_format(&found, " %s %d",
			   (const char *[]){ "return", "tail", "again" }[exit->kind],
			   (int)exit->elf_addr - CODE_AT);
	binary_destroy(binary);
	assert_string_equal(buf_text(&found), expected);
}

static void the_entry_moves_to_an_emulated_instruction_if_that_is_safe(void **state)
{
	/* endbr64; sub $8,%rsp; xor %edi,%edi; push %rbx; ret */
	struct slice code = CODE("\xf3\x0f\x1e\xfa\x48\x83\xec\x08\x31\xff\x53\xc3");

	expect_places(EM_X86_64, code, 0, "10+16: return 11");
	expect_places(EM_X86_64, code, REG_BIT(X86_64_RDI), "0+8: return 11");
	/* xor %eax,%eax; 1: test %edi,%edi; jne 1b; ret */
	expect_places(EM_X86_64, CODE("\x31\xc0\x85\xff\x75\xfc\xc3"), 0, "0+8: return 6");
	/* vpbroadcastb %xmm0,%ymm0, which a kernel would take for `js`; syscall; ret */
	expect_places(EM_X86_64, CODE("\xc4\xe2\x7d\x78\xc0\x0f\x05\xc3"), 0, "5+8: return 7");
	expect_places(EM_X86_64, CODE("\xc4\xe2\x7d\x78\xc0\x0f\x05\xc3"), REG_BIT(X86_64_RDI),
		      "refused return 7");
	/* A five-byte nop; syscall; ret */
	expect_places(EM_X86_64, CODE("\x0f\x1f\x44\0\0\x0f\x05\xc3"), 0, "5+8: return 7");
	/* 1: test %edi,%edi; jne 1b; ret */
	expect_places(EM_X86_64, CODE("\x85\xff\x75\xfc\xc3"), 0, "2+8: again 2 return 4");
}

static void no_probe_goes_into_data_or_into_an_instruction(void **state)
{
	/* ret, and then a table */
	expect_places(EM_X86_64, CODE("\xc3\xc3\xc3"), 0, "0+8: return 0");
	/* A jump into the constant of mov $0xc3,%eax */
	expect_places(EM_X86_64, CODE("\x74\x01\xb8\xc3\0\0\0\xc3"), 0, "refused");
	expect_places(EM_X86_64, CODE("\xc3\xb8\x01"), 0, "refused");
	/* je 1f; lock; 1: cmpxchg %edx,(%rdi); ret */
	expect_places(EM_X86_64, CODE("\x74\x01\xf0\x0f\xb1\x17\xc3"), 0, "0+8: return 6");
	/* vpternlogd $0xc3,%zmm0,%zmm0,%zmm0; kmovd %k3,%eax; vaddps {rn-sae},%zmm3,%zmm0,%zmm0;
	 * ret */
	expect_places(
		EM_X86_64,
		CODE("\x62\xf3\x7d\x48\x25\xc0\xc3\xc5\xfb\x93\xc3\x62\xf1\x7c\x18\x58\xc3\xc3"), 0,
		"17+8: return 17");
}

static void aarch64_returns_tail_calls_and_stubs(void **state)
{
	struct operations ops = { 0 };

	/* cbz x0,1f; br x1; 1: ret */
	expect_places(EM_AARCH64, CODE("\x40\0\0\xb4\x20\0\x1f\xd6\xc0\x03\x5f\xd6"), 0,
		      "0+0: tail 4 return 8");
	/* adrp x16,+0x1f000; ldr x17,[x16,#24]; add x16,x16,#24; br x17 */
	assert_true(aarch64_read_operations(
		CODE("\xf0\0\0\xf0\x11\x0e\x40\xf9\x10\x62\0\x91\x20\x02\x1f\xd6"), 0x1680, &ops));
	assert_int_equal(ops.list.items[3].flow, FLOW_JUMP_BY_SLOT);
	assert_int_equal(ops.list.items[3].target, 0x20018);
	VEC_FREE(&ops.list);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(places_keep_their_blanks_and_signs),
		cmocka_unit_test(wrong_probes_are_refused_with_the_cause),
		cmocka_unit_test(every_shipped_group_parses),
		cmocka_unit_test(when_texts_take_too_much_memory_only_slow_spans_keep_theirs),
		cmocka_unit_test(usdt_operands_of_both_processors),
		cmocka_unit_test(the_entry_moves_to_an_emulated_instruction_if_that_is_safe),
		cmocka_unit_test(no_probe_goes_into_data_or_into_an_instruction),
		cmocka_unit_test(aarch64_returns_tail_calls_and_stubs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
