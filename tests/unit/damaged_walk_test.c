/* Walks random stacks through damaged copies of a program. Each walk must end, and not crash. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "unwind/unwinder.h"

#define CODE_ADDR UINT64_C(0x10000000)
#define STACK_ADDR UINT64_C(0x7ffffff00000)

static struct binary *binary;
static uint64_t seed = 1;

static uint64_t random_below(uint64_t limit)
{
	seed = seed * 6364136223846793005U + 1442695040888963407U;
	return (seed >> 24) % limit;
}

static struct binary *open_damaged(struct space *space, const struct region *region)
{
	return binary;
}

static void damage(const char *section_name)
{
	GElf_Shdr section;

	if (!binary_section(binary, section_name, &section))
		return;

	uint8_t *bytes = (uint8_t *)binary->bytes + section.sh_offset;

	for (uint64_t count = random_below(section.sh_size / 30 + 2); count; count--)
		bytes[random_below(section.sh_size)] = random_below(256);
}

static size_t walk_at_random(struct unwinder *unwinder, struct space *space, uint64_t code_size)
{
	uint64_t stack[64];
	struct snapshot snap = { .regs.pc = CODE_ADDR + random_below(code_size),
				 .copies = { { STACK_ADDR, (uint8_t *)stack, sizeof(stack) } },
				 .copy_count = 1 };

	for (size_t i = 0; i < ARRAY_LEN(stack); i++)
		stack[i] = i % 3 ? CODE_ADDR + random_below(code_size)
				 : STACK_ADDR + 8 * random_below(ARRAY_LEN(stack));
	for (unsigned reg = 0; reg < space->arch->reg_count; reg++)
		if (random_below(4))
			register_set(&snap.regs, reg, stack[random_below(ARRAY_LEN(stack))]);
	register_set(&snap.regs, space->arch->sp, STACK_ADDR);

	size_t depth = unwinder_walk(unwinder, space, &snap)->frames.len;

	assert_in_range(depth, 1, 2000);
	unwinder_named_stack(unwinder, unwinder_keep_walk(unwinder, space));
	return depth;
}

/* Returns how many callers were found. */
static size_t walk_damaged_copy(const char *path, const char *section)
{
	struct profile profile;
	struct error err;
	size_t callers = 0;

	profile_init(&profile);

	struct unwinder *unwinder =
		unwinder_create(&profile, &(struct unwinder_options){ .symbols.no_lines = true });

	assert_int_equal(binary_open_fd(open(path, O_RDONLY), path, -1, &binary, &err), 0);
	*unwinder_binary_slot(unwinder, "", 1) = binary;
	damage(section);

	struct space space = { .arch = arch_of_machine(binary->machine),
			       .profile = &profile,
			       .open_binary = open_damaged };
	const GElf_Phdr *code = binary->segments.items;

	while (code->p_type != PT_LOAD || !(code->p_flags & PF_X))
		code++;
	space_add(&space, &(struct region){ .start = CODE_ADDR,
					    .end = CODE_ADDR + code->p_filesz,
					    .file_off = code->p_offset,
					    .path = profile_add_text(&profile, path),
					    .is_code = true });
	space_add(&space, &(struct region){ .start = STACK_ADDR, .end = STACK_ADDR + 512 });
	for (int i = 0; i < 100; i++)
		callers += walk_at_random(unwinder, &space, code->p_filesz) - 1;
	space_deinit(&space);
	unwinder_destroy(unwinder);
	profile_deinit(&profile);
	return callers;
}

static void check_program(const char *name)
{
	static const char *const sections[] = { ".eh_frame", ".eh_frame_hdr", ".text",
						".gopclntab" };
	AUTO_FREE char *path = must_format("%s/other/%s", getenv("TARGETS"), name);
	size_t callers = 0;

	if (access(path, F_OK) < 0 && strstr(name, "aarch64"))
		return;
	for (size_t i = 0; i < 5 * ARRAY_LEN(sections); i++)
		callers += walk_damaged_copy(path, sections[i % ARRAY_LEN(sections)]);
	assert_true(callers > 0);
}

static void damaged_programs_are_survived(void **state)
{
	check_program("busy-lld");
	check_program("musl-static");
	check_program("go-stripped");
	check_program("aarch64-static");
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(damaged_programs_are_survived) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
