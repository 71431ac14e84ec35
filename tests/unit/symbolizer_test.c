/* Each form of debug information, and each place where it is looked for. */
#include <dlfcn.h>
#include <elfutils/libdw.h>
#include <link.h>

#include "tests/unit/named_calls.h"

#define OTHER_UNIT                                                                                 \
	"echo 'int f(int i) { return i + 1; }' > f.c && gcc -O2 -g -gsplit-dwarf $V -c f.c && "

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

static void finds_debug_file_outside_the_root(void **state)
{
	uint64_t start = open_libc_at("poll", (struct symbol_options){ 0 });
	AUTO_FREE char *copy = must_format("cp %s library", t.binary->path);
	AUTO_CLOSE int root_fd = open(".", O_PATH | O_CLOEXEC);
	const struct frame *frames;

	if (!symbolizer_debug_file(t.symbolizer, t.binary))
		skip();
	shell(copy);
	open_binary(root_fd, "/library", (struct symbol_options){ 0 });
	assert_true(look_up(start, &frames) > 0 && frames[0].line > 0);
}

/* The walker has libdw open a file with .debug_frame, and libelf then edits its section headers. */
static void reads_sections_that_libelf_has_inflated(void **commands)
{
	build(*commands);

	Dwarf *dwarf = dwarf_begin_elf(t.binary->elf, DWARF_C_READ, NULL);

	assert_non_null(dwarf);
	assert_sites_are_right();
	dwarf_end(dwarf);
}

/* gdb shows name@@VERSION from a .symtab, which spells it so, and never from a .dynsym. */
static void marks_versions_where_gdb_shows_them(void **state)
{
	const struct frame *frames;

	shell("echo 'int f(void) { return 1; } __asm__(\".symver f,outer@@V\");' > f.c && "
	      "echo 'V { global: outer; local: *; };' > map && "
	      "gcc -shared f.c -Wl,--version-script=map -o program.debug && "
	      "strip program.debug -o program");

	uint64_t start = address_by_nm("f");

	for (int stripped = 0; stripped < 2; stripped++) {
		open_binary(-1, stripped ? "program" : "program.debug",
			    (struct symbol_options){ 0 });
		assert_int_equal(look_up(start, &frames), 1);
		assert_string_equal(profile_text(&t.profile, frames[0].name), "outer");
		assert_int_equal(frames[0].flags, stripped ? 0 : FRAME_VERSIONED);
	}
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
		RIGHT("zlib, large", LARGE),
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
		TEST(reads_dwz_files),
		TEST(marks_versions_where_gdb_shows_them),
		CASE(reads_sections_that_libelf_has_inflated, "zlib, after libdw",
		     COMPRESSED("zlib")),
		CASE(reads_sections_that_libelf_has_inflated, "zdebug, after libdw",
		     COMPRESSED("zlib-gnu")),
		TEST(finds_debug_file_outside_the_root),
		TEST(finds_debug_file_by_build_id_inside_the_root),
		TEST(symbols_cover_exactly_their_size),
		TEST(chooses_the_alias_that_programs_call),
		TEST(assembly_has_the_symbols_name_and_a_line),
	};

	return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
