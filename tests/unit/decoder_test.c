/* The x86-64 decoder, judged by objdump on every instruction of the C and the maths library. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

#include "base/alloc.h"
#include "unwind/arch.h"
#include "unwind/code/instruction.h"
#include "unwind/code/x86_64_decoder.h"

/* In the order of enum x86_64_reg. */
static const char *const register_names[] = { "ax", "dx", "cx", "bx", "si", "di", "bp", "sp" };

/* The general register that is the last operand of `text`, in AT&T's order, or X86_64_NO_REG. */
static int destination_of(const char *text)
{
	const char *name = strrchr(text, '%');

	if (!name || name[-1] == '(' || strpbrk(name, "):") || (name[1] != 'r' && name[1] != 'e'))
		return X86_64_NO_REG;
	for (size_t i = 0; i < ARRAY_LEN(register_names); i++)
		if (strncmp(name + 2, register_names[i], 2) == 0)
			return (int)i;
	return (int)strtol(name + 2, NULL, 10);
}

/* `line` is "ADDRESS:\tBYTES\tTEXT". Returns whether the instruction was left to capstone. */
static bool check_line(char *line)
{
	char *at = strchr(line, '\t') + 1, *text = strchr(at, '\t') + 1, code[32] = { 0 };
	struct x86_64_instruction decoded;
	struct instruction insn;
	size_t len = 0;

	for (; *at != ' ' && *at != '\t'; at += 3)
		code[len++] = (char)strtol(at, NULL, 16);
	/* objdump shows a wait and the x87 instruction after it as one. */
	if (code[0] == '\x9b')
		len = 1;

	struct slice bytes = { .ptr = code, .len = sizeof(code) };

	if (!x86_64_read_instruction(bytes, 0, &insn) || insn.len != len)
		fail_msg("wrong length: %s", line);
	assert_true(x86_64_decode(bytes, 0, &decoded));
	if (decoded.details)
		return true;

	int destination = strstr(text, "incssp") ? X86_64_NO_REG : destination_of(text);
	bool loses_frame = insn.effect == EFFECT_LOSE_SP || insn.effect == EFFECT_LOSE_FP;

	if ((destination != X86_64_NO_REG &&
	     !(x86_64_written_registers(&decoded) & REG_BIT(destination))) ||
	    (loses_frame && !strstr(text, "bp") && !strstr(text, "sp")))
		fail_msg("wrong registers: %s", line);
	return false;
}

static void agrees_with_objdump(void **library)
{
	size_t count = 0, own_count = 0;
	struct link_map *map;

	if (arch_of_host() != &arch_x86_64)
		skip();
	assert_int_equal(dlinfo(dlopen(*library, RTLD_NOW), RTLD_DI_LINKMAP, &map), 0);

	AUTO_FREE char *command = must_format("objdump -d --insn-width=15 %s", map->l_name);
	FILE *listing = popen(command, "r");

	for (char line[512]; fgets(line, sizeof(line), listing);) {
		if (strchr(line, '\t') == strrchr(line, '\t'))
			continue;
		own_count += !check_line(line);
		count++;
	}
	assert_int_equal(pclose(listing), 0);
	assert_true(count > 50000 && own_count > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(agrees_with_objdump, "libc.so.6"),
		cmocka_unit_test_prestate(agrees_with_objdump, "libm.so.6"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
