/*
 * usage: compare_names pick BINARY COUNT
 *        compare_names check BINARY < ANSWERS
 *
 * `pick` prints random addresses of the binary's code, the same each time. `check` reads what
 * `llvm-symbolizer --addresses --no-demangle` says of them, and prints a verdict for each.
 * Addresses that differ are described on stderr.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/buf.h"
#include "samples/names.h"
#include "unwind/symbols/symbolizer.h"

struct frames {
	const struct frame *items;
	size_t len;
};

static struct profile profile;

static int pick(const struct binary *binary, uint64_t count)
{
	GElf_Shdr text;

	if (!binary_section(binary, ".text", &text))
		return EXIT_FAILURE;
	for (uint64_t i = 0; i < count; i++)
		printf("0x%" PRIx64 "\n", text.sh_addr + hash_bytes(&i, sizeof(i)) % text.sh_size);
	return EXIT_SUCCESS;
}

/* Two lines: a name, and FILE:LINE:COLUMN. */
static struct frame take_their_frame(struct slice name, struct slice *rest)
{
	struct slice place = slice_take_until(rest, '\n');
	struct slice file = slice_take_until(&place, ':');
	struct frame frame = { 0 };
	uint64_t line = 0;

	if (!slice_is(name, "??"))
		frame_set_function(&profile, &frame, name);
	if (slice_take_decimal(&place, &line) && line)
		frame.file = profile_add_string(&profile, file);
	frame.line = line;
	return frame;
}

static bool same_place(const struct frame *ours, const struct frame *theirs)
{
	return ours->line == theirs->line &&
	       slice_is(slice_basename(profile_string(&profile, ours->file)),
			slice_basename(profile_string(&profile, theirs->file)).ptr);
}

/* Without a mangled name, llvm-symbolizer leaves out the scopes, and stackpmp numbers no lambda. */
static bool same_but_for_scopes(const struct frame *ours, const struct frame *theirs)
{
	const char *name = profile_text(&profile, theirs->name), *colon = strrchr(name, ':');
	AUTO_FREE char *ending = must_format("::%s", colon ? colon + 1 : name);

	return (!colon || strstr(name, "{lambda")) &&
	       slice_ends_with(profile_string(&profile, ours->name), ending);
}

static const char *verdict(struct frames ours, struct frames theirs)
{
	bool scopes_differ = false;

	if (!ours.len && theirs.len == 1 && !theirs.items[0].name)
		return "same";
	if (!ours.len)
		return "unnamed";
	if (ours.len != theirs.len)
		return "inlining";
	for (size_t i = 0; i < ours.len; i++)
		if (!same_place(&ours.items[i], &theirs.items[i]))
			return "line";
	for (size_t i = 0; i < ours.len; i++) {
		if (ours.items[i].name == theirs.items[i].name)
			continue;
		if (!same_but_for_scopes(&ours.items[i], &theirs.items[i]))
			return "name";
		scopes_differ = true;
	}
	return scopes_differ ? "scopes" : "same";
}

/* Whether both names are symbols of this code: the compiler folded two equal functions. */
static bool is_folded(struct symbolizer *symbolizer, struct binary *binary, uint64_t elf_addr,
		      string_id our_name, string_id their_name)
{
	bool has_ours = false, has_theirs = false;
	struct symbol symbol;

	for (size_t at = 0; symbolizer_next_function(symbolizer, binary, &at, &symbol);) {
		struct frame frame = { 0 };

		if (elf_addr < symbol.start || elf_addr >= symbol.end)
			continue;
		frame_set_function(&profile, &frame, slice_of(symbol.name));
		has_ours |= frame.name == our_name;
		has_theirs |= frame.name == their_name;
	}
	return our_name != their_name && has_ours && has_theirs;
}

static void describe(const char *who, struct frames frames)
{
	for (size_t i = 0; i < frames.len; i++)
		fprintf(stderr, "  %s %s %s:%u\n", who,
			profile_text(&profile, frames.items[i].name),
			slice_basename(profile_string(&profile, frames.items[i].file)).ptr,
			frames.items[i].line);
}

static void check_next(struct symbolizer *symbolizer, struct binary *binary, struct slice *rest)
{
	struct slice line = slice_take_until(rest, '\n');
	VEC(struct frame) parsed = { 0 };
	struct frames ours;
	uint64_t elf_addr = 0;

	slice_take_hex(&line, &elf_addr);
	while ((line = slice_take_until(rest, '\n')).len)
		VEC_PUSH(&parsed, take_their_frame(line, rest));
	ours.len = symbolizer_frames(symbolizer, binary, elf_addr, &ours.items);

	struct frames theirs = { parsed.items, parsed.len };
	const char *result = verdict(ours, theirs);

	if (strcmp(result, "name") == 0 && theirs.len &&
	    is_folded(symbolizer, binary, elf_addr, ours.items[ours.len - 1].name,
		      theirs.items[theirs.len - 1].name))
		result = "folded";
	puts(result);
	if (strcmp(result, "same") != 0 && strcmp(result, "scopes") != 0) {
		fprintf(stderr, "0x%" PRIx64 " %s\n", elf_addr, result);
		describe("stackpmp", ours);
		describe("llvm    ", theirs);
	}
	VEC_FREE(&parsed);
}

static int check(struct binary *binary)
{
	CLEANUP(buf_deinit) struct buf answers = { 0 };
	uint64_t elf_addr;

	if (buf_read_fd(&answers, 0, 1024 * MIB) < 0)
		return EXIT_FAILURE;
	profile_init(&profile);

	struct symbolizer *symbolizer = symbolizer_create(&profile, &(struct symbol_options){ 0 });

	for (struct slice rest = buf_slice(&answers); rest.len;) {
		struct slice line = slice_take_until(&rest, '\n');

		if (slice_take(&line, "0x") && slice_take_hex(&line, &elf_addr))
			symbolizer_want(symbolizer, binary, elf_addr);
	}
	symbolizer_resolve(symbolizer);
	for (struct slice rest = buf_slice(&answers); rest.len;)
		check_next(symbolizer, binary, &rest);
	symbolizer_destroy(symbolizer);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct binary *binary = argc > 2 ? debug_file_open(-1, argv[2]) : NULL;

	if (binary && argc == 4 && strcmp(argv[1], "pick") == 0)
		return pick(binary, strtoull(argv[3], NULL, 10));
	if (binary && argc == 3 && strcmp(argv[1], "check") == 0)
		return check(binary);
	fputs("usage: compare_names pick BINARY COUNT | check BINARY\n", stderr);
	return 2;
}
