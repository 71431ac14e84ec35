/*
 * Damaged and looping structures of MariaDB and MySQL. The memory is that of real cores with many
 * stalls (tests/fuzz/make-mysql-cores), and an input is a list of changes to the words that the
 * reader of sessions and locks looks at. Most make one pointer lead where another one does.
 */
#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "capture/core/core.h"
#include "capture/inspectors.h"
#include "tests/fuzz/fuzz.h"

#define MAX_SERVERS 4
#define MAX_CHANGES 64

struct word {
	uint64_t addr, value;
	size_t from_read; /* a change may come in the middle of a reading, as a live one does */
};

struct server {
	struct profile profile;
	struct core core;
	struct inspector *inspectors;
	size_t (*read)(struct space *space, uint64_t addr, void *bytes, size_t len);
	VEC(struct word) words; /* all but zeroes that were read while nothing was changed */
	struct map is_listed;
	size_t clean_reads;
};

static struct server servers[MAX_SERVERS], *present;
static size_t server_count, change_count, read_count, wait_count;
static struct word changes[MAX_CHANGES];

static void list_words(uint64_t addr, const uint8_t *bytes, size_t len)
{
	/* The long reads are searches, in which few words matter. */
	for (size_t at = 0; at + 8 <= MIN(len, 1024); at += 8) {
		struct word word = { .addr = addr + at };

		memcpy(&word.value, bytes + at, 8);
		if (word.value && !(*map_slot(&present->is_listed, word.addr))++)
			VEC_PUSH(&present->words, word);
	}
}

static size_t read_changed(struct space *space, uint64_t addr, void *bytes, size_t len)
{
	size_t got = present->read(space, addr, bytes, len);

	read_count++;
	if (!present->clean_reads)
		list_words(addr, bytes, got);
	for (const struct word *change = changes; change < changes + change_count; change++)
		for (size_t i = 0; read_count >= change->from_read && i < 8; i++)
			if (change->addr + i - addr < got)
				((uint8_t *)bytes)[change->addr + i - addr] =
					change->value >> 8 * i;
	return got;
}

/* As the first inspector, it changes memory once the stacks have been walked. */
static void begin_changes(struct inspector *inspector, struct observed_process *process)
{
	process->space->read = read_changed;
}

static void keep(struct inspector *inspector)
{
}

static void ignore_sample(struct sink *sink, const struct sample *sample)
{
}

static void check_event(struct sink *sink, const struct event *event)
{
	wait_count += event->kind == EVENT_LOCK_WAIT;
}

static void inspect(struct server *server)
{
	struct sink sink = { .add = ignore_sample, .add_event = check_event };
	struct inspector changer = { .end_process = begin_changes,
				     .destroy = keep,
				     .next = server->inspectors };

	present = server;
	read_count = wait_count = 0;
	core_emit(&server->core, &changer, &sink);
	server->core.space.read = server->read;
}

static void open_server(struct server *server, const char *path)
{
	static const struct unwinder_options unwinder_options = { .symbols.no_lines = true };
	static const struct core_options options;
	static const struct debug_dirs debug_dirs;
	struct inspector_options wanted = { .waits = WAITS_ALL, .debug_dirs = &debug_dirs };
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	struct error err;

	FUZZ_CHECK(fd >= 0 && fstat(fd, &status) == 0);

	struct slice bytes = { mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0),
			       status.st_size };

	profile_init(&server->profile);
	FUZZ_CHECK(core_open(&server->core, bytes, &options, &server->profile,
			     unwinder_create(&server->profile, &unwinder_options), &err) == 0);
	server->inspectors = inspectors_create(&server->profile, &wanted);
	server->read = server->core.space.read;
	inspect(server);
	server->clean_reads = read_count;
	FUZZ_CHECK(wait_count >= 10);
}

static void open_servers(void)
{
	glob_t paths;

	FUZZ_CHECK(glob("build/fuzz/mysql-cores/*", 0, NULL, &paths) == 0);
	for (; server_count < MIN(paths.gl_pathc, MAX_SERVERS); server_count++)
		open_server(&servers[server_count], paths.gl_pathv[server_count]);
	globfree(&paths);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);

	if (!server_count)
		open_servers();
	FUZZ_CHECK(server_count);

	struct server *server = &servers[cursor_uint(&input, 1) % server_count];
	const struct word *words = server->words.items;

	for (change_count = 0; cursor_left(&input) && change_count < MAX_CHANGES; change_count++) {
		size_t index = cursor_uint(&input, 2) % server->words.len;
		uint64_t kind = cursor_uint(&input, 1), number = cursor_uint(&input, 2);
		const struct word *other = &words[number % server->words.len];
		uint64_t values[] = {
			other->value,
			words[(index + server->words.len - number % 64) % server->words.len].value,
			words[index].addr -
				number % 16 * 8, /* its own object, which makes a loop */
			words[index].value ^ UINT64_C(1) << number % 64,
			number % 4,
			-(number % 4),
		};

		changes[change_count] = (struct word){
			.addr = words[index].addr,
			.value = values[kind % 16 % ARRAY_LEN(values)],
			.from_read = kind / 16 < 8 ? 0 : server->clean_reads * (kind / 16 - 8) / 8,
		};
	}
	inspect(server);
	return 0;
}
