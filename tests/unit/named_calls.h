/*
 * For tests of the symbolizer: builds tests/targets/named_calls.cc in some way, and looks up the
 * calls of which that program knows the right frames. They run from the root of the source tree.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buf.h"
#include "unwind/symbols/symbolizer.h"

#define GCC "g++ -O2 -g \"$SOURCE\" -o program "
#define CLANG "clang++ -O2 -g \"$SOURCE\" -o program "
#define PLAIN "cp ../plain program "
#define SPLIT_OFF "&& objcopy --only-keep-debug program program.debug && strip program "
#define LINKED "&& objcopy --add-gnu-debuglink=program.debug program "
/* An empty unit, before the program's own, that makes .debug_info large enough to be read lazily.
 */
#define LARGE                                                                                           \
	"seq 1300000 > filler && echo '.section .note.GNU-stack; .section .debug_info; .long 1f - 0f; " \
	"0: .short 4; .long 0; .byte 8, 0; .incbin \"filler\"; 1:' | as -o filler.o && "                \
	"g++ -O2 -g filler.o \"$SOURCE\" -o program -gz=zlib "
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

static inline void collect_warning(const char *message)
{
	buf_format(&t.warnings, "%s\n", message);
}

static inline void shell(const char *command)
{
	if (system(command) != 0)
		fail_msg("failed: %s", command);
}

static inline int make_scratch(void **state)
{
	AUTO_FREE char *source = realpath("tests/targets/named_calls.cc", NULL);

	if (!source || !mkdtemp(scratch) || chdir(scratch) < 0)
		return -1;
	setenv("SOURCE", source, 1);
	return system(GCC "-Wl,--build-id && mv program plain");
}

static inline int remove_scratch(void **state)
{
	AUTO_FREE char *command = must_format("rm -rf %s", scratch);

	return system(command);
}

static inline int set_up(void **state)
{
	char directory[] = "XXXXXX";

	memset(&t, 0, sizeof(t));
	profile_init(&t.profile);
	return chdir(scratch) < 0 || !mkdtemp(directory) || chdir(directory) < 0;
}

static inline void close_binary(void)
{
	symbolizer_destroy(t.symbolizer);
	binary_destroy(t.binary);
	t.symbolizer = NULL;
	t.binary = NULL;
}

static inline int tear_down(void **state)
{
	close_binary();
	profile_deinit(&t.profile);
	buf_deinit(&t.text);
	buf_deinit(&t.warnings);
	return 0;
}

static inline void open_binary(int root_fd, const char *path, struct symbol_options options)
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

static inline void open_program(struct symbol_options options)
{
	AUTO_FREE char *path = realpath("program", NULL);

	open_binary(-1, path, options);
}

/* `commands` make ./program, which then tells what is right. */
static inline void build(const char *commands)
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

static inline size_t look_up(uint64_t elf_addr, const struct frame **frames)
{
	symbolizer_want(t.symbolizer, t.binary, elf_addr);
	symbolizer_resolve(t.symbolizer);
	return symbolizer_frames(t.symbolizer, t.binary, elf_addr, frames);
}

static inline const char *describe(uint64_t elf_addr)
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

static inline void want_all_sites(void)
{
	for (size_t i = 0; i < SITE_COUNT; i++)
		symbolizer_want(t.symbolizer, t.binary, t.sites[i].elf_addr);
}

static inline void assert_sites_are_right(void)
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

static inline void assert_only_lines_are_lost(const char *reason)
{
	assert_string_equal(describe(t.sites[1].elf_addr), "app::box::open:0");
	assert_string_equal(describe(t.sites[0].elf_addr), "app::entry:0");

	AUTO_FREE char *warning =
		must_format("no source lines for %s: cannot use its debug information: %s\n",
			    t.binary->path, reason);

	assert_string_equal(buf_text(&t.warnings), warning);
}

/* 0 if this process has no child. */
static inline pid_t only_child(void)
{
	CLEANUP(buf_deinit) struct buf children = { 0 };

	assert_int_equal(buf_read_file(&children, AT_FDCWD, "/proc/thread-self/children", KIB), 0);
	return (pid_t)strtol(buf_text(&children), NULL, 10);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
#define CASE(function, title, commands)                                                            \
	{                                                                                          \
		title, function, set_up, tear_down, commands                                       \
	}
