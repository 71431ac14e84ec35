/* What a damaged file costs, and a worker that crashes or hangs. */
#include <signal.h>

#include "tests/unit/named_calls.h"

/* Inverts every `step`th byte of a section, from `skip` on. */
static void write_damaged(const struct binary *good, const char *section, size_t skip, size_t step)
{
	AUTO_FREE uint8_t *bytes = must_alloc(good->size, 1);
	AUTO_CLOSE int fd = open("damaged", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	GElf_Shdr header;

	assert_non_null(binary_section(good, section, &header));
	memcpy(bytes, good->bytes, good->size);
	for (size_t i = skip; i < header.sh_size; i += step)
		bytes[header.sh_offset + i] ^= 0xff;
	assert_int_equal(write(fd, bytes, good->size), good->size);
}

static void damaged_compression_costs_only_lines(void **commands)
{
	build(*commands);
	write_damaged(t.binary, ".debug_info", 100, 50);
	open_binary(-1, "damaged", (struct symbol_options){ 0 });
	assert_only_lines_are_lost(".debug_info is damaged");
}

static void damaged_dwarf_still_leaves_a_frame(void **state)
{
	static const char *const sections[] = { ".debug_info", ".debug_abbrev", ".debug_line",
						".debug_aranges", ".debug_line_str" };
	const struct frame *frames;

	build(PLAIN);
	for (size_t i = 0; i < 20 * ARRAY_LEN(sections); i++) {
		open_program((struct symbol_options){ 0 });
		write_damaged(t.binary, sections[i % ARRAY_LEN(sections)], i / ARRAY_LEN(sections),
			      31 + i);
		open_binary(-1, "damaged", (struct symbol_options){ .patience_s = 5 });
		want_all_sites();
		assert_true(look_up(t.sites[1].elf_addr, &frames) > 0);
	}
}

static void dwarf_that_yields_nothing_is_reported(void **commands)
{
	build(*commands);
	assert_only_lines_are_lost("it gives no line for any address");
}

/* The first address that is asked for has no line, but the DWARF is sound. */
static void address_without_dwarf_is_no_failure(void **state)
{
	build(PLAIN);
	assert_string_equal(describe(0), "");
	assert_sites_are_right();
}

static void unreadable_unit_is_reported(void **state)
{
	/* The version of the second unit, which is the program's own, becomes 99. */
	build("echo 'int f(void) { return 1; }' | gcc -g -c -xc - -o f.o && "
	      "g++ -O2 -g f.o \"$SOURCE\" -o program && objcopy --dump-section .debug_info=info program && "
	      "printf c | dd of=info bs=1 seek=$(($(od -An -tu4 -N4 info) + 8)) conv=notrunc status=none && "
	      "objcopy --update-section .debug_info=info program");
	assert_string_equal(describe(t.sites[0].elf_addr), "app::entry:0");
	assert_non_null(strstr(buf_text(&t.warnings), "no source lines for some frames of "));
}

static void truncated_file_has_no_names(void **state)
{
	build(PLAIN);
	shell("head -c 20000 program > short");
	open_binary(-1, "short", (struct symbol_options){ 0 });
	assert_string_equal(describe(t.sites[0].elf_addr), "");
}

static void overwritten_debug_file_gives_no_more_names(void **overwrite)
{
	build(PLAIN SPLIT_OFF LINKED);
	assert_string_equal(describe(t.sites[1].elf_addr), t.sites[1].frames);
	shell(*overwrite);
	assert_string_equal(describe(t.sites[0].elf_addr), "");
	assert_string_equal(describe(t.sites[1].elf_addr), t.sites[1].frames);
	assert_non_null(strstr(buf_text(&t.warnings), "program.debug was overwritten"));
}

static void file_that_is_cut_while_mapped_reads_as_zeros(void **state)
{
	uint64_t start, end;

	build(PLAIN);
	shell("truncate -s 0 program");
	assert_int_equal(binary_bytes_at(t.binary, t.sites[0].elf_addr).ptr[0], 0);
	assert_false(symbolizer_function_bounds(t.symbolizer, t.binary, t.sites[0].elf_addr, &start,
						&end));
	assert_string_equal(describe(t.sites[0].elf_addr), "");
}

static pid_t start_worker(int patience_s)
{
	build(PLAIN);
	open_program((struct symbol_options){ .patience_s = patience_s });
	assert_string_equal(describe(t.sites[2].elf_addr), t.sites[2].frames);

	pid_t worker = only_child();

	assert_true(worker > 0);
	return worker;
}

static void worker_outlives_ctrl_c_and_serves_later_batches(void **state)
{
	pid_t worker = start_worker(0);
	AUTO_FREE char *one_descriptor = must_format("test \"$(ls /proc/%d/fd)\" = 0", worker);

	/* Only root may look into a confined process. */
	if (geteuid() == 0)
		shell(one_descriptor);
	kill(worker, SIGINT);
	assert_sites_are_right();
	assert_int_equal(only_child(), worker);
	close_binary();
	assert_int_equal(only_child(), 0);
}

static void worker_is_confined(void **state)
{
	AUTO_FREE char *command = must_format(
		"cd /proc/%d && grep -Eq '^Max core file size +0 +0 ' limits && test $(grep -Ec "
		"'^(Cap(Inh|Prm|Eff|Amb):.0+|NoNewPrivs:.1|Seccomp:.2|Uid:(.[1-9][0-9]*){4})$' status) = 7",
		start_worker(0));

	shell(command);
}

static void crashed_worker_costs_only_lines(void **state)
{
	kill(start_worker(0), SIGSEGV);
	assert_only_lines_are_lost("its reader crashed or was killed");
	assert_int_equal(only_child(), 0);
}

static void hung_worker_costs_only_lines(void **state)
{
	kill(start_worker(2), SIGSTOP);
	assert_only_lines_are_lost("reading it takes too long");
	assert_int_equal(only_child(), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(damaged_compression_costs_only_lines, "damaged compression",
		     PLAIN "&& objcopy --compress-debug-sections=zlib program"),
		CASE(damaged_compression_costs_only_lines, "damaged compression, large", LARGE),
		TEST(damaged_dwarf_still_leaves_a_frame),
		CASE(dwarf_that_yields_nothing_is_reported, "no unit",
		     PLAIN
		     "&& yes | head -c 999 > junk && objcopy --update-section .debug_info=junk program"),
		CASE(dwarf_that_yields_nothing_is_reported, "no abbreviations",
		     PLAIN
		     "&& objcopy --remove-section .debug_abbrev --remove-section .debug_aranges program"),
		TEST(address_without_dwarf_is_no_failure),
		TEST(unreadable_unit_is_reported),
		CASE(overwritten_debug_file_gives_no_more_names, "emptied", ": > program.debug"),
		CASE(overwritten_debug_file_gives_no_more_names, "overwritten",
		     "sed s/app/xyz/g program.debug > other && cp other program.debug && touch -d tomorrow program.debug"),
		TEST(file_that_is_cut_while_mapped_reads_as_zeros),
		TEST(truncated_file_has_no_names),
		TEST(worker_outlives_ctrl_c_and_serves_later_batches),
		TEST(worker_is_confined),
		TEST(crashed_worker_costs_only_lines),
		TEST(hung_worker_costs_only_lines),
	};

	return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
