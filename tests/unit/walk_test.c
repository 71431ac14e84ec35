/* The walker on made-up stacks, over code in this program whose frames are known exactly. */
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#include "unwind/unwinder.h"

#ifdef __x86_64__

#define BEGIN(name) ".type " #name ", @function\n" #name ":\n.cfi_startproc\n"
#define END(name) ".cfi_endproc\n.size " #name ", . - " #name "\n"
#define FRAME_POINTER                                                                              \
	"push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset 6, -16\nmov %rsp, %rbp\n.cfi_def_cfa_register 6\n"

/* clang-format off */
__asm__(".text\n"
	".fill 256, 1, 0x90\n"
	BEGIN(outermost) ".cfi_undefined 16\n"
	"call moves_sp_later\n after_moves_sp_later:\n"
	"call has_cold_part\n after_has_cold_part:\n"
	"call probes_in_a_loop\n after_probes_in_a_loop:\n"
	"call calls_noreturn\n after_calls_noreturn:\n"
	"call grows_at_run_time\n after_grows_at_run_time:\n"
	"call without_cfi\n after_without_cfi:\n"
	"call *%rax\n after_indirect_call:\n"
	"nop\n hlt\n after_no_call: hlt\n" END(outermost)

	BEGIN(moves_sp_later) FRAME_POINTER
	"sub $32, %rsp\n push %rax\n push %rax\n syscall\n in_moves_sp_later:\n"
	"call *%rax\n after_own_call: leave\n ret\n"
	END(moves_sp_later)

	BEGIN(has_cold_part) FRAME_POINTER
	"sub $16, %rsp\n .byte 0x0f, 0x85\n .long cold_part - . - 4\n leave\n ret\n" END(has_cold_part)
	BEGIN(cold_part) ".cfi_def_cfa 6, 16\n.cfi_offset 6, -16\n"
	"push %rax\n syscall\n in_cold_part: ud2\n" END(cold_part)

	BEGIN(probes_in_a_loop) FRAME_POINTER
	"lea -64(%rsp), %r11\n 1: sub $16, %rsp\n cmp %r11, %rsp\n jne 1b\n"
	"syscall\n in_probes_in_a_loop: leave\n ret\n" END(probes_in_a_loop)

	BEGIN(calls_noreturn) FRAME_POINTER
	"jne 2f\n push %rax\n push %rax\n call *%rax\n nop\n"
	"1: syscall\n in_calls_noreturn: leave\n ret\n 2: jmp 1b\n" END(calls_noreturn)

	".fill 256, 1, 0x90\n"
	BEGIN(grows_at_run_time) FRAME_POINTER
	"sub %rax, %rsp\n syscall\n in_grows_at_run_time: leave\n ret\n" END(grows_at_run_time)
	".fill 256, 1, 0x90\n"

	".type without_cfi, @function\n"
	"without_cfi: sub $24, %rsp\n syscall\n in_without_cfi: add $24, %rsp\n ret\n"
	".size without_cfi, . - without_cfi\n"
	"nop\n in_nameless_code: ret\n");
/* clang-format on */

extern const char after_moves_sp_later[], after_has_cold_part[], after_probes_in_a_loop[],
	after_calls_noreturn[], after_grows_at_run_time[], after_without_cfi[],
	after_indirect_call[], after_no_call[], after_own_call[], in_moves_sp_later[],
	in_cold_part[], in_probes_in_a_loop[], in_calls_noreturn[], in_grows_at_run_time[],
	in_without_cfi[], in_nameless_code[];

#define STACK_ADDR UINT64_C(0x7ffffffff000)
#define ADDR(label) ((uint64_t)(uintptr_t)(label))

static struct profile profile;
static struct unwinder *unwinder;
static struct space space;
static uint64_t stack[32];

static struct binary *open_self(struct space *unused, const struct region *region)
{
	struct binary **slot = unwinder_binary_slot(unwinder, "self", 4);
	struct error err;

	if (!*slot)
		binary_open_fd(open("/proc/self/exe", O_RDONLY), "self", -1, slot, &err);
	return *slot;
}

static int add_own_code(struct dl_phdr_info *info, size_t size, void *unused)
{
	for (const ElfW(Phdr) *segment = info->dlpi_phdr;
	     segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			space_add(&space,
				  &(struct region){ .start = info->dlpi_addr + segment->p_vaddr,
						    .end = info->dlpi_addr + segment->p_vaddr +
							   segment->p_memsz,
						    .file_off = segment->p_offset,
						    .path = profile_add_text(&profile, "self"),
						    .is_code = true });
	return 1;
}

static int set_up(void **state)
{
	profile_init(&profile);
	unwinder =
		unwinder_create(&profile, &(struct unwinder_options){ .symbols.no_lines = true });
	space = (struct space){ .arch = &arch_x86_64,
				.profile = &profile,
				.open_binary = open_self };
	dl_iterate_phdr(add_own_code, NULL);
	space_add(&space,
		  &(struct region){ .start = STACK_ADDR, .end = STACK_ADDR + sizeof(stack) });
	memset(stack, 0, sizeof(stack));
	return 0;
}

static int tear_down(void **state)
{
	space_deinit(&space);
	unwinder_destroy(unwinder);
	profile_deinit(&profile);
	return 0;
}

/* `fp_word` is where in the stack rbp points, or -1 if it is unknown, as from /proc. */
static const struct walk *walk_from(const char *pc, int fp_word, size_t copied)
{
	struct snapshot snap = { .regs.pc = ADDR(pc),
				 .copies = { { STACK_ADDR, (const uint8_t *)stack, copied } },
				 .copy_count = 1 };

	register_set(&snap.regs, X86_64_RSP, STACK_ADDR);
	if (fp_word >= 0)
		register_set(&snap.regs, X86_64_RBP, STACK_ADDR + sizeof(*stack) * fp_word);
	return unwinder_walk(unwinder, &space, &snap);
}

static void expect_caller(const char *pc, int fp_word, const char *caller)
{
	const struct walk *walk = walk_from(pc, fp_word, sizeof(stack));

	assert_int_equal(walk->end, STACK_COMPLETE);
	assert_int_equal(walk->frames.len, 2);
	assert_int_equal(walk->frames.items[1].addr, ADDR(caller));
}

static void expect_no_caller(const char *pc, int fp_word, enum stack_end end)
{
	const struct walk *walk = walk_from(pc, fp_word, sizeof(stack));

	assert_int_equal(walk->end, end);
	assert_int_equal(walk->frames.len, 1);
}

/* Every other word is a leftover return address that would also lead to the outermost frame. */
static void expect_return_addr_in_word(const char *pc, size_t word, const char *caller)
{
	for (size_t i = 0; i < ARRAY_LEN(stack); i++)
		stack[i] = ADDR(i == word ? caller : after_indirect_call);
	expect_caller(pc, -1, caller);
}

static void frame_size_comes_from_the_code(void **state)
{
	expect_return_addr_in_word(in_moves_sp_later, 7, after_moves_sp_later);
	expect_return_addr_in_word(in_cold_part, 4, after_has_cold_part);
	expect_return_addr_in_word(in_probes_in_a_loop, 9, after_probes_in_a_loop);
	expect_return_addr_in_word(in_calls_noreturn, 1, after_calls_noreturn);
	expect_return_addr_in_word(in_without_cfi, 3, after_without_cfi);
}

static void a_derived_return_address_must_follow_a_call(void **state)
{
	stack[7] = stack[3] = ADDR(after_no_call);
	expect_no_caller(in_moves_sp_later, -1, STACK_UNKNOWN_REG);
	expect_no_caller(in_without_cfi, -1, STACK_NO_RULE);
}

static void alloca_is_walked_only_when_one_word_fits(void **state)
{
	expect_return_addr_in_word(in_grows_at_run_time, 20, after_grows_at_run_time);
	stack[5] = ADDR(after_grows_at_run_time);
	expect_no_caller(in_grows_at_run_time, -1, STACK_UNKNOWN_REG);
	expect_caller(in_grows_at_run_time, 19, after_grows_at_run_time);
}

static void a_frame_pointer_chain_may_not_skip_a_frame(void **state)
{
	stack[9] = ADDR(after_indirect_call);
	expect_caller(in_nameless_code, 8, after_indirect_call);
	stack[2] = ADDR(after_indirect_call);
	expect_no_caller(in_nameless_code, 8, STACK_NO_RULE);
}

static void a_walk_says_why_it_ends(void **state)
{
	assert_int_equal(walk_from(in_moves_sp_later, 6, 16)->end, STACK_PAST_COPY);
	stack[7] = 0x1234;
	expect_no_caller(in_moves_sp_later, 6, STACK_BAD_ADDRESS);

	/* A frame record that points at itself. */
	stack[6] = STACK_ADDR + 6 * sizeof(*stack);
	stack[7] = ADDR(after_own_call);
	assert_int_equal(walk_from(in_moves_sp_later, 6, sizeof(stack))->end, STACK_NO_PROGRESS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(frame_size_comes_from_the_code),
		TEST(a_derived_return_address_must_follow_a_call),
		TEST(alloca_is_walked_only_when_one_word_fits),
		TEST(a_frame_pointer_chain_may_not_skip_a_frame),
		TEST(a_walk_says_why_it_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void needs_x86_64(void **state)
{
	skip();
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(needs_x86_64) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
