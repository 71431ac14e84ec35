/* The cache saves work, and never changes an answer. */
#include <signal.h>

#include "tests/unit/named_calls.h"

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

	/* Only root may look into a confined process. */
	if (geteuid() == 0)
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

#define DAMAGED(title, damage) CASE(damaged_cache_is_a_miss, "cache, " title, damage)

int main(void)
{
	const struct CMUnitTest tests[] = {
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
	};

	return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
