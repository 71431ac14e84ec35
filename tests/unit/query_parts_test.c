#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "samples/sql_mask.h"
#include "unwind/code/getter.h"

static const char *const mysql_cases[][2] = {
	{ "  SELECT a1,\n\tt2.b FROM t2  ", "SELECT a1, t2.b FROM t2" },
	{ "SELECT 1 FROM 2024_orders", "SELECT ? FROM 2024_orders" },
	{ "DO 12, -1.5e-3, .5, 0xC0FFEE, 0b01, 1e5+x", "DO ?, -?, ?, ?, ?, ?+x" },
	{ "DO 'secret', \"secret\", '', 'it''s secret', x", "DO ?, ?, ?, ?, x" },
	{ "DO x'5ec2e7', _utf8'secret\\n', N'secret'", "DO x?, _utf8?, N?" },
	{ "DO `a 1`, `b``c`", "DO `a 1`, `b``c`" },
	{ "DO 'a\\'secret', 'secret'", "DO ? ..." },
	{ "DO 'a\\\\', 'secret'", "DO ? ..." },
	{ "DO /* it's secret */ 'secret', a", "DO /* ? */ ?, a" },
	{ "DO 1 -- it's secret\n, 'secret' # secret\r secret\n, 2--3", "DO ? , ? , ?--?" },
	{ "DO /*!50000 '*/ secret' */", "DO /* ? */ ..." },
	{ "DO `\x83``, '` secret'", "DO `\x83` ..." },
	{ "DO a IN (1, -2,'secret') OR a in(1,2), f(1, 2)",
	  "DO a IN (?, ...) OR a in(?, ...), f(?, ?)" },
	{ "DO a IN (1), a IN (1, 2, b), MIN(1, 2)", "DO a IN (?), a IN (?, ?, b), MIN(?, ?)" },
	{ "DO a IN (1, 2, 3", "DO a IN (?, ..." },
	{ "DO $$secret$$, a$b", "DO ?, a$b" },
};

static const char *const postgresql_cases[][2] = {
	{ "SELECT \"Name 1\", $1, $2, 3::int", "SELECT \"Name 1\", $1, $2, ?::int" },
	{ "SELECT $a$ $$ secret ' $a$, E'secret', b", "SELECT ?, E?, b" },
	{ "SELECT /* /* */ secret */ a # 1 --secret", "SELECT /* ? */ a # ?" },
	{ "SELECT 'C:\\', 'secret'", "SELECT ? ..." },
};

/* A statement is cut at a fixed length, so no beginning of one may leak either. */
static void check_masked(const char *const pair[2], enum sql_dialect dialect)
{
	CLEANUP(buf_deinit) struct buf out = { 0 };

	for (size_t len = 0; len <= strlen(pair[0]); len++) {
		char *exact = test_malloc(len + !len);

		memcpy(exact, pair[0], len);
		buf_clear(&out);
		sql_add_masked(&out, (struct slice){ exact, len }, dialect);
		test_free(exact);
		assert_null(strstr(buf_text(&out), "sec"));
	}
	assert_string_equal(buf_text(&out), pair[1]);

	/* As for a file that was saved masked */
	buf_clear(&out);
	sql_add_masked(&out, slice_of(pair[1]), dialect);
	assert_string_equal(buf_text(&out), pair[1]);
}

static void literals_are_masked(void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(mysql_cases); i++)
		check_masked(mysql_cases[i], SQL_MYSQL);
	for (size_t i = 0; i < ARRAY_LEN(postgresql_cases); i++)
		check_masked(postgresql_cases[i], SQL_POSTGRESQL);
}

#define CODE_FOR(processor, text)                                                                  \
	((struct traced_code){                                                                     \
		.bytes = { text, sizeof(text) - 1 }, .elf_addr = 0x1000, .machine = (processor) })
#define CODE(text) CODE_FOR(EM_X86_64, text)
#define AARCH64(...)                                                                               \
	((struct traced_code){ .bytes = { (const char *)(uint32_t[]){ __VA_ARGS__ },               \
					  sizeof((uint32_t[]){ __VA_ARGS__ }) },                   \
			       .elf_addr = 0x1000,                                                 \
			       .machine = EM_AARCH64 })

static void check_load(struct place place, enum place_base base, uint64_t offset, uint8_t size)
{
	assert_int_equal(place.base, base);
	assert_int_equal(place.loads, 1);
	assert_int_equal(place.offsets[0], offset);
	assert_int_equal(place.offsets[1], 0);
	assert_int_equal(place.size, size);
}

static void fields_are_found(void **state)
{
	/* endbr64; push rbp; mov rbp, rsp; mov eax, [rdi+0x10]; pop rbp; ret */
	check_load(getter_follow(CODE("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x8b\x47\x10\x5d\xc3"), 0)
			   .result,
		   BASE_ARGUMENT, 0x10, 4);
	/* add rdi, 8; mov rdx, [rdi+8]; ret */
	check_load(getter_follow(CODE("\x48\x83\xc7\x08\x48\x8b\x57\x08\xc3"), 0).second_result,
		   BASE_ARGUMENT, 0x10, 8);

	/* mov rax, rsi; and rax, [rdi+0x20]; ret */
	struct place flag = getter_follow(CODE("\x48\x89\xf0\x48\x23\x47\x20\xc3"), 64).result;

	check_load(flag, BASE_ARGUMENT, 0x20, 8);
	assert_int_equal(flag.mask, 64);

	/* mov rax, [rip+0x100]; cmp dword [rax+0x20], 0; setne al; ret */
	flag = getter_follow(CODE("\x48\x8b\x05\0\1\0\0\x83\x78\x20\0\x0f\x95\xc0\xc3"), 0).result;
	assert_int_equal(flag.base, BASE_PROGRAM);
	assert_int_equal(flag.loads, 2);
	assert_int_equal(flag.offsets[0], 0x1107);
	assert_int_equal(flag.offsets[1], 0x20);
	assert_int_equal(flag.size, 4);
}

static void thread_variables_are_found(void **state)
{
	const struct traced_code forms[] = {
		/* mov rax, fs:[-8]; ret */
		CODE("\x64\x48\x8b\x04\x25\xf8\xff\xff\xff\xc3"),
		/* mov rax, fs:[0]; mov rax, [rax-8]; ret */
		CODE("\x64\x48\x8b\x04\x25\0\0\0\0\x48\x8b\x40\xf8\xc3"),
		/* mov rax, -8; mov rax, fs:[rax]; ret */
		CODE("\x48\xc7\xc0\xf8\xff\xff\xff\x64\x48\x8b\x00\xc3"),
	};

	for (size_t i = 0; i < ARRAY_LEN(forms); i++)
		check_load(getter_follow(forms[i], 0).result, BASE_THREAD_POINTER, -8, 8);
}

static void nothing_is_guessed(void **state)
{
	const struct traced_code forms[] = {
		CODE(""),
		CODE("\x8b\x47\x10"),			  /* no ret */
		CODE("\x8b\x47\x10\x74\x01\xc3"),	  /* je */
		CODE("\x8b\x47\x10\xe8\0\0\0\0\xc3"),	  /* call */
		CODE("\x8b\x47\x10\xd1\xe8\xc3"),	  /* shr eax, 1 */
		CODE("\x8b\x47\x10\xb4\x01\xc3"),	  /* mov ah, 1 */
		CODE("\x8b\x47\x10\x58\xc3"),		  /* pop rax */
		CODE("\x8b\x04\x0f\xc3"),		  /* mov eax, [rdi+rcx] */
		CODE("\x8b\x47\x10\x48\x03\x47\x18\xc3"), /* the sum of two fields */
	};

	for (size_t i = 0; i < ARRAY_LEN(forms); i++)
		assert_int_equal(getter_follow(forms[i], 0).result.base, BASE_UNKNOWN);
}

static void a_cleared_field_must_be_the_only_one(void **state)
{
	/* mov rbx, rdi; call; and dword [rbx+OFFSET], ~1 */
#define CLEARING "\x48\x89\xfb\xe8\0\1\0\0\x83\x63\x10\xfe"
	check_load(field_cleared_by(CODE(CLEARING "\xc3"), 1), BASE_ARGUMENT, 0x10, 4);
	assert_int_equal(field_cleared_by(CODE(CLEARING "\xc3"), 2).base, BASE_UNKNOWN);
	assert_int_equal(field_cleared_by(CODE(CLEARING "\x83\x63\x20\xfe\xc3"), 1).base,
			 BASE_UNKNOWN);
	/* ldr w2, [x0, #16]; mov w3, #0xffffdffe; and w2, w2, w3; str w2, [x0, #16]; ret */
	check_load(field_cleared_by(
			   AARCH64(0xb9401002, 0x12840023, 0x0a030042, 0xb9001002, 0xd65f03c0),
			   0x2001),
		   BASE_ARGUMENT, 0x10, 4);
}

static void aarch64_is_followed_too(void **state)
{
	/* bti c; add x0, x0, #1, lsl 12; ldp x0, x1, [x0, #16]; ret */
	struct getter pair =
		getter_follow(AARCH64(0xd503245f, 0x91400400, 0xa9410400, 0xd65f03c0), 0);

	check_load(pair.result, BASE_ARGUMENT, 0x1010, 8);
	check_load(pair.second_result, BASE_ARGUMENT, 0x1018, 8);
	/* mrs x1, tpidr_el0; movz x0, #0, lsl 16; movk x0, #0x10; ldr x0, [x1, x0]; ret */
	check_load(getter_follow(
			   AARCH64(0xd53bd041, 0xd2a00000, 0xf2800200, 0xf8606820, 0xd65f03c0), 0)
			   .result,
		   BASE_THREAD_POINTER, 0x10, 8);

	/* ldr w0, [x0, #16]; and w0, w0, #0xf0; ret */
	assert_int_equal(getter_follow(AARCH64(0xb9401000, 0x121c0c00, 0xd65f03c0), 0).result.mask,
			 0xf0);
	/* adrp x0, +1 page; ldr w0, [x0, #8]; cmp w0, #0; cset w0, ne; ret */
	check_load(getter_follow(
			   AARCH64(0xb0000000, 0xb9400800, 0x7100001f, 0x1a9f07e0, 0xd65f03c0), 0)
			   .result,
		   BASE_PROGRAM, 0x2008, 4);
	/* ldr w0, [x0, #16]; lsr w0, w0, #1; ret */
	assert_int_equal(getter_follow(AARCH64(0xb9401000, 0x53017c00, 0xd65f03c0), 0).result.base,
			 BASE_UNKNOWN);
}

static void values_survive_branches_and_the_stack(void **state)
{
	/* mov [rsp-8], rdi; call; jne +1; ret; mov rax, [rsp-8]; mov eax, [rax+0x10]; ret */
	check_load(
		result_loaded_by(CODE(
			"\x48\x89\x7c\x24\xf8\xe8\0\1\0\0\x75\x01\xc3\x48\x8b\x44\x24\xf8\x8b\x40\x10\xc3")),
		BASE_ARGUMENT, 0x10, 4);
	/* call; mov eax, [rdi+0x10]; ret: the call has overwritten the argument. */
	assert_int_equal(result_loaded_by(CODE("\xe8\0\1\0\0\x8b\x47\x10\xc3")).base, BASE_UNKNOWN);
	/* mov rdi, [rdi+8]; jmp back */
	assert_int_equal(result_loaded_by(CODE("\x48\x8b\x7f\x08\xeb\xfa")).base, BASE_UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(literals_are_masked),
		cmocka_unit_test(fields_are_found),
		cmocka_unit_test(thread_variables_are_found),
		cmocka_unit_test(aarch64_is_followed_too),
		cmocka_unit_test(values_survive_branches_and_the_stack),
		cmocka_unit_test(nothing_is_guessed),
		cmocka_unit_test(a_cleared_field_must_be_the_only_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
