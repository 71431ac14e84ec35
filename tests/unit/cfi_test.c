/* Rules from aarch64's CFI. Any assembler can write that, since no instruction is needed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <link.h>

#include "unwind/binary.h"
#include "unwind/walk/cfi.h"

#define FUNCTION(name, return_offset)                                                              \
	".balign 4\n" #name ":\n.cfi_startproc simple\n.cfi_return_column 30\n"                    \
	".cfi_def_cfa 31, 208\n.cfi_offset 19, -144\n.cfi_offset 30, " #return_offset              \
	"\nnop\n.cfi_endproc\n"

__asm__(".text\n" FUNCTION(ordinary, -200) FUNCTION(like_lazy_binding, 8));

extern const char ordinary[], like_lazy_binding[];

static void assert_rule(const char *function, int cfa, int return_addr, int x19)
{
	struct link_map *map;
	struct binary *self;
	struct error err;

	assert_int_equal(dlinfo(dlopen(NULL, RTLD_NOW), RTLD_DI_LINKMAP, &map), 0);
	assert_int_equal(
		binary_open_fd(open_regular_file(-1, "/proc/self/exe"), "", -1, &self, &err), 0);

	Dwarf_CFI *cfi = dwarf_getcfi_elf(self->elf);
	AUTO_RULE rule = rule_from_cfi(cfi, &arch_aarch64, (uintptr_t)function - map->l_addr);

	assert_non_null(rule);
	assert_int_equal(rule->cfa.offset, cfa);
	assert_int_equal(rule->return_addr.offset, return_addr);
	assert_int_equal(rule->saved[rule->saved_count - 1].reg, 19);
	assert_int_equal(rule->saved[rule->saved_count - 1].offset, x19);
	dwarf_cfi_end(cfi);
	binary_destroy(self);
}

static void only_lazy_binding_gets_the_words_that_the_plt_pushed(void **state)
{
	assert_rule(ordinary, 208, -200, -144);
	assert_rule(like_lazy_binding, 224, -8, -160);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_lazy_binding_gets_the_words_that_the_plt_pushed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
