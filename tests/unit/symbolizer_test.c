/* Runs from the root of the source tree, and builds tests/targets/named_calls.cc in many ways. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buf.h"
#include "unwind/symbols/symbolizer.h"

#define GCC "g++ -O2 -g \"$SOURCE\" -o program "
#define CLANG "clang++ -O2 -g \"$SOURCE\" -o program "
#define PLAIN "cp ../plain program "
#define SPLIT_OFF "&& objcopy --only-keep-debug program program.debug && strip program "
#define LINKED "&& objcopy --add-gnu-debuglink=program.debug program "
#define OTHER_UNIT                                                                                 \
	"echo 'int f(int i) { return i + 1; }' > f.c && gcc -O2 -g -gsplit-dwarf $V -c f.c && "
#define SITE_COUNT 4

struct site {
	uint64_t elf_addr;
	char frames[200];
};

/* What the running test has built and opened. */
static struct {
	struct profile profile;
	struct symbolizer *symbolizer;
	struct binary *binary;
	struct site sites[SITE_COUNT];
	struct buf text, warnings;
} t;

static char scratch[] = "/tmp/symbolizer_test.XXXXXX";

static void collect_warning(const char *message)
{
	buf_format(&t.warnings, "%s\n", message);
}

static void shell(const char *command)
{
	if (system(command) != 0)
		fail_msg("failed: %s", command);
}

static int make_scratch(void **state)
{
	AUTO_FREE char *source = realpath("tests/targets/named_calls.cc", NULL);

	if (!source || !mkdtemp(scratch) || chdir(scratch) < 0)
		return -1;
	setenv("SOURCE", source, 1);
	return system(GCC "-Wl,--build-id && mv program plain");
}

static int remove_scratch(void **state)
{
	AUTO_FREE char *command = must_format("rm -rf %s", scratch);

	return system(command);
}

static int set_up(void **state)
{
	char directory[] = "XXXXXX";

	memset(&t, 0, sizeof(t));
	profile_init(&t.profile);
	return chdir(scratch) < 0 || !mkdtemp(directory) || chdir(directory) < 0;
}

static void close_binary(void)
{
	symbolizer_destroy(t.symbolizer);
	binary_destroy(t.binary);
	t.symbolizer = NULL;
	t.binary = NULL;
}

static int tear_down(void **state)
{
	close_binary();
	profile_deinit(&t.profile);
	buf_deinit(&t.text);
	buf_deinit(&t.warnings);
	return 0;
}

static void open_binary(int root_fd, const char *path, struct symbol_options options)
{
	static const struct notices notices = { .warn = collect_warning };
	struct error err;

	close_binary();
	assert_int_equal(
		binary_open_fd(open_regular_file(root_fd, path), path, root_fd, &t.binary, &err),
		0);
	options.notices = &notices;
	t.symbolizer = symbolizer_create(&t.profile, &options);
}

static void open_program(struct symbol_options options)
{
	AUTO_FREE char *path = realpath("program", NULL);

	open_binary(-1, path, options);
}

/* `commands` make ./program, which then tells what is right. */
static void build(const char *commands)
{
	shell(commands);
	shell("./program > sites");
	assert_int_equal(buf_read_file(&t.text, AT_FDCWD, "sites", MIB), 0);

	struct slice rest = buf_slice(&t.text);

	for (struct site *site = t.sites; site < t.sites + SITE_COUNT; site++) {
		struct slice line = slice_take_until(&rest, '\n');

		assert_true(slice_take_hex(&line, &site->elf_addr) && slice_take(&line, " "));
		snprintf(site->frames, sizeof(site->frames), "%.*s", SLICE_ARGS(line));
	}
	open_program((struct symbol_options){ 0 });
}

static size_t look_up(uint64_t elf_addr, const struct frame **frames)
{
	symbolizer_want(t.symbolizer, t.binary, elf_addr);
	symbolizer_resolve(t.symbolizer);
	return symbolizer_frames(t.symbolizer, t.binary, elf_addr, frames);
}

static const char *describe(uint64_t elf_addr)
{
	const struct frame *frames;
	size_t count = look_up(elf_addr, &frames);

	buf_clear(&t.text);
	for (size_t i = 0; i < count; i++) {
		buf_format(&t.text, "%s%s:%u", i ? "," : "",
			   profile_text(&t.profile, frames[i].name), frames[i].line);
		assert_int_equal(frames[i].flags & FRAME_INLINED, i + 1 < count);
	}
	return buf_text(&t.text);
}

static void want_all_sites(void)
{
	for (size_t i = 0; i < SITE_COUNT; i++)
		symbolizer_want(t.symbolizer, t.binary, t.sites[i].elf_addr);
}

static void assert_sites_are_right(void)
{
	want_all_sites();
	for (size_t i = 0; i < SITE_COUNT; i++) {
		const struct frame *frames;

		assert_string_equal(describe(t.sites[i].elf_addr), t.sites[i].frames);
		for (size_t level = look_up(t.sites[i].elf_addr, &frames); level-- > 0;) {
			assert_string_equal(profile_text(&t.profile, frames[level].file),
					    getenv("SOURCE"));
			assert_true(frames[level].column > 0);
		}
	}
	assert_string_equal(buf_text(&t.warnings), "");
}

static void gives_right_frames(void **commands)
{
	build(*commands);
	assert_sites_are_right();
}

static void gives_no_names(void **commands)
{
	build(*commands);
	assert_string_equal(describe(t.sites[0].elf_addr), "");
	assert_null(symbolizer_debug_file(t.symbolizer, t.binary));
}

static void reads_dwz_files(void **state)
{
	if (system("command -v dwz > /dev/null") != 0)
		skip();
	build(PLAIN "&& cp program twin && dwz -m shared.debug program twin");
	assert_non_null(binary_section(t.binary, ".gnu_debugaltlink", NULL));
	assert_sites_are_right();
}

static void missing_dwz_file_is_named(void **state)
{
	build(PLAIN "&& cp program twin && dwz -m shared.debug program twin && rm shared.debug");
	assert_string_equal(describe(t.sites[0].elf_addr), "app::entry:0");
	assert_non_null(strstr(buf_text(&t.warnings), "its debug information needs shared.debug"));
}

static void gives_names_without_lines(void **commands)
{
	build(*commands);
	assert_string_equal(describe(t.sites[0].elf_addr), "app::entry:0");
}

static void unusable_split_file_costs_only_inlined_calls(void **commands)
{
	const struct frame *frames;

	build(*commands);
	assert_string_equal(describe(t.sites[1].elf_addr), t.sites[1].frames);
	assert_int_equal(look_up(t.sites[0].elf_addr, &frames), 1);
	assert_string_equal(buf_text(&t.warnings), "");
}

static void finds_split_file_inside_the_root(void **state)
{
	build(GCC
	      "-gsplit-dwarf && mkdir -p \"root$PWD\" && mv *.dwo \"root$PWD\" && cp program root");

	AUTO_CLOSE int root_fd = open("root", O_PATH | O_CLOEXEC);

	open_binary(root_fd, "/program", (struct symbol_options){ 0 });
	assert_sites_are_right();
}

static void finds_files_in_debug_dir(void **commands)
{
	build(*commands);
	assert_string_not_equal(describe(t.sites[0].elf_addr), t.sites[0].frames);
	buf_clear(&t.warnings);
	open_program((struct symbol_options){ .debug_dirs = { { "/nonexistent", "dir" }, 2 } });
	assert_sites_are_right();
}

static uint64_t address_by_nm(const char *symbol)
{
	AUTO_FREE char *command = must_format("nm program.debug | grep -w %s > address", symbol);

	shell(command);
	assert_int_equal(buf_read_file(&t.text, AT_FDCWD, "address", KIB), 0);
	return strtoull(buf_text(&t.text), NULL, 16);
}

static void finds_variables_and_lists_functions(void **state)
{
	struct symbol symbol;
	size_t matches = 0;

	build(PLAIN SPLIT_OFF LINKED);

	uint64_t calls = address_by_nm("_ZL5calls"), entry = address_by_nm("_ZN3app5entryEv");

	assert_true(symbolizer_data_symbol(t.symbolizer, t.binary, calls + 3, &symbol));
	assert_string_equal(symbol.name, "_ZL5calls");
	assert_int_equal(symbol.start, calls);
	assert_false(symbolizer_data_symbol(t.symbolizer, t.binary, calls + 4, &symbol));
	assert_false(symbolizer_data_symbol(t.symbolizer, t.binary, entry, &symbol));
	for (size_t at = 0; symbolizer_next_function(t.symbolizer, t.binary, &at, &symbol);) {
		assert_int_not_equal(symbol.start, calls);
		matches += symbol.start == entry && strcmp(symbol.name, "_ZN3app5entryEv") == 0;
	}
	assert_int_equal(matches, 1);
}

static void finds_debug_file_by_build_id_inside_the_root(void **state)
{
	build(PLAIN SPLIT_OFF);

	AUTO_CLOSE int root_fd = open(".", O_PATH | O_CLOEXEC);
	AUTO_FREE char *install =
		must_format("install -D program.debug usr/lib/debug/.build-id/%.2s/%s.debug",
			    t.binary->build_id, t.binary->build_id + 2);

	shell(install);
	open_binary(root_fd, "/program", (struct symbol_options){ 0 });
	assert_sites_are_right();
	open_binary(root_fd, "/program", (struct symbol_options){ .no_lines = true });
	assert_string_equal(describe(t.sites[0].elf_addr), "app::entry:0");
}

static void symbols_cover_exactly_their_size(void **state)
{
	uint64_t start, end, other_start, other_end;

	build(PLAIN "&& strip -g program");
	assert_true(symbolizer_function_bounds(t.symbolizer, t.binary, t.sites[0].elf_addr, &start,
					       &end));
	assert_string_equal(describe(start), "app::entry:0");
	assert_string_equal(describe(end - 1), "app::entry:0");
	assert_string_not_equal(describe(start - 1), "app::entry:0");
	assert_string_not_equal(describe(end), "app::entry:0");
	assert_string_equal(describe(0), "");
	assert_string_equal(describe(UINT64_MAX), "");
	assert_false(
		symbolizer_function_bounds(t.symbolizer, t.binary, 8, &other_start, &other_end));
}

static uint64_t open_libc_at(const char *function, struct symbol_options options)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
	struct link_map *map;

	assert_int_equal(dlinfo(libc, RTLD_DI_LINKMAP, &map), 0);
	open_binary(-1, map->l_name, options);
	return (uintptr_t)dlsym(libc, function) - map->l_addr;
}

static void chooses_the_alias_that_programs_call(void **state)
{
	static const char *const names[] = { "poll", "read", "free", "pthread_cond_wait" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		AUTO_FREE char *expected = must_format("%s:0", names[i]);
		uint64_t start =
			open_libc_at(names[i], (struct symbol_options){ .no_lines = true });

		assert_string_equal(describe(start), expected);
	}
}

static void assembly_has_the_symbols_name_and_a_line(void **state)
{
	uint64_t start = open_libc_at("clone", (struct symbol_options){ 0 });
	const struct frame *frames;

	if (!symbolizer_debug_file(t.symbolizer, t.binary))
		skip();
	assert_int_equal(look_up(start, &frames), 1);
	assert_string_equal(profile_text(&t.profile, frames[0].name), "clone");
	assert_true(slice_ends_with(profile_string(&t.profile, frames[0].file), "/clone.S"));
	assert_true(frames[0].line > 0);
}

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

static void assert_only_lines_are_lost(const char *reason)
{
	assert_string_equal(describe(t.sites[1].elf_addr), "app::box::open:0");
	assert_string_equal(describe(t.sites[0].elf_addr), "app::entry:0");

	AUTO_FREE char *warning =
		must_format("no source lines for %s: cannot use its debug information: %s\n",
			    t.binary->path, reason);

	assert_string_equal(buf_text(&t.warnings), warning);
}

static void damaged_compression_costs_only_lines(void **state)
{
	build(PLAIN "&& objcopy --compress-debug-sections=zlib program");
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

static void truncated_file_has_no_names(void **state)
{
	build(PLAIN);
	shell("head -c 20000 program > short");
	open_binary(-1, "short", (struct symbol_options){ 0 });
	assert_string_equal(describe(t.sites[0].elf_addr), "");
}

/* 0 if this process has no child. */
static pid_t only_child(void)
{
	CLEANUP(buf_deinit) struct buf children = { 0 };

	assert_int_equal(buf_read_file(&children, AT_FDCWD, "/proc/thread-self/children", KIB), 0);
	return (pid_t)strtol(buf_text(&children), NULL, 10);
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

	shell(one_descriptor);
	kill(worker, SIGINT);
	assert_sites_are_right();
	assert_int_equal(only_child(), worker);
	close_binary();
	assert_int_equal(only_child(), 0);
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

static void reopen_with_cache(void)
{
	AUTO_FREE char *here = realpath(".", NULL);

	setenv("XDG_CACHE_HOME", here, 1);
	open_program((struct symbol_options){ .use_cache = true });
}

static void cached_frames_need_no_worker(void **state)
{
	build(PLAIN);
	for (int run = 0; run < 2; run++) {
		reopen_with_cache();
		assert_sites_are_right();
		assert_string_equal(describe(0), "");
		assert_int_equal(only_child() == 0, run == 1);
	}
	shell("test $(stat -c %a stackpmp) = 700 && test $(stat -c %a stackpmp/*) = 600");
}

static void cache_follows_the_debug_file(void **state)
{
	build(PLAIN SPLIT_OFF LINKED "&& mv program.debug hidden");
	reopen_with_cache();
	assert_string_equal(describe(t.sites[0].elf_addr), "");
	shell("strip -g hidden -o program.debug");
	reopen_with_cache();
	assert_string_equal(describe(t.sites[0].elf_addr), "app::entry:0");
	shell("cat hidden > program.debug");
	reopen_with_cache();
	assert_sites_are_right();
	open_program((struct symbol_options){ .use_cache = true, .no_lines = true });
	assert_string_equal(describe(t.sites[0].elf_addr), "app::entry:0");
	shell("rm program.debug");
	reopen_with_cache();
	assert_string_equal(describe(t.sites[0].elf_addr), "");
}

static void cache_follows_split_files(void **state)
{
	build(GCC "-gsplit-dwarf && mkdir hidden && mv *.dwo hidden");
	reopen_with_cache();
	assert_string_not_equal(describe(t.sites[0].elf_addr), t.sites[0].frames);
	shell("mv hidden/* .");
	reopen_with_cache();
	assert_sites_are_right();
}

static void cache_keeps_no_failure(void **state)
{
	build(PLAIN);
	reopen_with_cache();
	open_program((struct symbol_options){ .use_cache = true, .patience_s = 2 });
	assert_string_equal(describe(t.sites[2].elf_addr), t.sites[2].frames);
	assert_true(only_child() > 0);
	kill(only_child(), SIGSTOP);
	assert_only_lines_are_lost("reading it takes too long");
	buf_clear(&t.warnings);
	reopen_with_cache();
	assert_sites_are_right();
}

/* Leaves two sites in the cache, and the inflated sections. */
static void fill_cache(void)
{
	build(PLAIN "&& objcopy --compress-debug-sections=zlib program");
	for (size_t run = 0; run < 2; run++) {
		reopen_with_cache();
		shell("! ls stackpmp | grep -q dwarf");
		assert_string_equal(describe(t.sites[2 + run].elf_addr), t.sites[2 + run].frames);
	}
	close_binary();
	shell("test -s stackpmp/*.dwarf");
}

static void new_addresses_use_cached_sections(void **state)
{
	fill_cache();
	reopen_with_cache();
	assert_sites_are_right();

	AUTO_FREE char *is_mapped = must_format("grep -q '[.]dwarf$' /proc/%d/maps", only_child());

	shell(is_mapped);
}

static void damaged_cache_is_a_miss(void **damage)
{
	AUTO_FREE char *command = must_format("for f in stackpmp/*; do %s; done", (char *)*damage);

	fill_cache();
	shell(command);
	for (int run = 0; run < 2; run++) {
		reopen_with_cache();
		assert_sites_are_right();
	}
}

static void cache_that_others_can_write_is_not_used(void **state)
{
	build(PLAIN "&& mkdir -m 777 stackpmp");
	reopen_with_cache();
	assert_sites_are_right();
	close_binary();
	shell("rmdir stackpmp");
}

static void cache_drops_its_oldest_files(void **state)
{
	build(PLAIN "&& mkdir -m 700 stackpmp && cd stackpmp && truncate -s 1G old new && "
		    "touch -d yesterday old draft-1");
	reopen_with_cache();
	assert_sites_are_right();
	close_binary();
	shell("cd stackpmp && test ! -e old && test ! -e draft-1 && test -e new && test -s *.names");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
#define CASE(function, title, commands)                                                            \
	{                                                                                          \
		title, function, set_up, tear_down, commands                                       \
	}
#define RIGHT(title, commands) CASE(gives_right_frames, title, commands)
#define NAMELESS(title, commands) CASE(gives_no_names, title, commands)
#define COMPRESSED(method) PLAIN "&& objcopy --compress-debug-sections=" method " program"
#define SPLIT(version, compiler)                                                                   \
	"V=-gdwarf-" version " && " OTHER_UNIT compiler "-gsplit-dwarf $V f.o "
#define PACKED "&& llvm-dwp *.dwo -o program.dwp && rm *.dwo"
#define MINI(packer)                                                                               \
	PLAIN "&& objcopy --only-keep-debug program mini && strip -g mini && " packer              \
	      " && strip program && objcopy --add-section .gnu_debugdata=mini.xz program"
#define BY_ID "$(readelf -n program | sed -n 's/.*Build ID: \\(..\\)/.build-id\\/\\1\\//p').debug"
#define IN_DIR(title, commands) CASE(finds_files_in_debug_dir, "--debug-dir, " title, commands)
#define DAMAGED(title, damage) CASE(damaged_cache_is_a_miss, "cache, " title, damage)
#define DISCARDING "-ffunction-sections -Wl,--gc-sections "

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIGHT("gcc", PLAIN),
		RIGHT("gcc, DWARF 4", GCC "-gdwarf-4"),
		RIGHT("gcc, 64-bit DWARF", GCC "-gdwarf64"),
		RIGHT("gcc, LTO", GCC "-flto"),
		RIGHT("gcc, discarded code", GCC DISCARDING),
		RIGHT("clang", CLANG),
		RIGHT("clang, DWARF 4, discarded code", CLANG "-gdwarf-4 " DISCARDING),
		RIGHT("aranges for only some units",
		      "echo 'int f(void) { return 1; }' | gcc -g -c -xc - -o f.o && " CLANG "f.o"),
		RIGHT("zlib", COMPRESSED("zlib")),
		RIGHT("zdebug", COMPRESSED("zlib-gnu")),
		RIGHT("zstd", COMPRESSED("zstd")),
		RIGHT("debuglink, build id", PLAIN SPLIT_OFF LINKED),
		RIGHT("debuglink, checksum", GCC "-Wl,--build-id=none " SPLIT_OFF LINKED
						 "&& mkdir .debug && mv program.debug .debug"),
		NAMELESS("debuglink, other build id", GCC "-Wl,--build-id=0x1234 " SPLIT_OFF
							  "&& cp ../plain program.debug " LINKED),
		NAMELESS("debuglink, other checksum",
			 GCC "-Wl,--build-id=none " SPLIT_OFF LINKED "&& echo >> program.debug"),
		NAMELESS("debuglink to a FIFO",
			 PLAIN SPLIT_OFF LINKED "&& rm program.debug && mkfifo program.debug"),
		RIGHT("split, gcc, zstd",
		      SPLIT("5",
			    GCC) "&& for f in *.dwo; do objcopy --compress-debug-sections=zstd $f; done"),
		RIGHT("split, gcc, DWARF 4", SPLIT("4", GCC)),
		RIGHT("split, clang", SPLIT("5", CLANG)),
		RIGHT("split, gcc, package of DWARF 4", SPLIT("4", GCC) PACKED),
		RIGHT("split, clang, package",
		      "echo 'int f(int i) { return i; }' > f.c && clang -g -gsplit-dwarf -c f.c && " CLANG
		      "-gsplit-dwarf f.o " PACKED),
		CASE(unusable_split_file_costs_only_inlined_calls, "split, a FIFO",
		     GCC "-gsplit-dwarf && f=$(ls *.dwo) && rm $f && mkfifo $f"),
		CASE(unusable_split_file_costs_only_inlined_calls, "split, another unit",
		     OTHER_UNIT GCC "-gsplit-dwarf && mv f.dwo *calls.dwo"),
		TEST(finds_split_file_inside_the_root),
		CASE(gives_names_without_lines, "MiniDebugInfo", MINI("xz mini")),
		NAMELESS("MiniDebugInfo, cut short", MINI("xz < mini | head -c 500 > mini.xz")),
		IN_DIR("build id", PLAIN SPLIT_OFF "&& install -D program.debug dir/" BY_ID),
		IN_DIR("unpacked package",
		       PLAIN SPLIT_OFF "&& install -D program.debug dir/usr/lib/debug/" BY_ID),
		IN_DIR("unstripped copy",
		       PLAIN "&& install -D program dir/program && strip program"),
		IN_DIR("dwz", PLAIN
		       "&& cp program twin && mkdir -p dir/.dwz && dwz -m dir/.dwz/shared -M /usr/lib/debug/.dwz/shared program twin"),
		IN_DIR("split", GCC "-gsplit-dwarf && mkdir dir && mv *.dwo dir"),
		TEST(missing_dwz_file_is_named),
		TEST(finds_variables_and_lists_functions),
		TEST(cached_frames_need_no_worker),
		TEST(cache_follows_the_debug_file),
		TEST(cache_follows_split_files),
		TEST(cache_keeps_no_failure),
		TEST(new_addresses_use_cached_sections),
		DAMAGED("changed text", "LC_ALL=C sed -i 's/app/xyz/g; s/split/wrong/g' $f"),
		DAMAGED("cut short", "truncate -s -1 $f"),
		DAMAGED("empty", ": > $f"),
		DAMAGED("a FIFO", "rm $f && mkfifo $f"),
		TEST(cache_that_others_can_write_is_not_used),
		TEST(cache_drops_its_oldest_files),
		TEST(reads_dwz_files),
		TEST(finds_debug_file_by_build_id_inside_the_root),
		TEST(symbols_cover_exactly_their_size),
		TEST(chooses_the_alias_that_programs_call),
		TEST(assembly_has_the_symbols_name_and_a_line),
		TEST(damaged_compression_costs_only_lines),
		TEST(damaged_dwarf_still_leaves_a_frame),
		TEST(truncated_file_has_no_names),
		TEST(worker_outlives_ctrl_c_and_serves_later_batches),
		TEST(crashed_worker_costs_only_lines),
		TEST(hung_worker_costs_only_lines),
	};

	return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
