#include "capture/bpf/probes/catalog.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "samples/names.h"

/* The words of a demangled name that a mangled one abbreviates or leaves out. */
#define UNSPELLED_WORDS                                                                              \
	"std basic_string basic_istream basic_ostream basic_iostream allocator operator new delete " \
	"anonymous namespace lambda non virtual covariant return thunk to transaction clone for "    \
	"TLS init wrapper function unnamed type closure"

static void add_file(struct catalog *catalog, struct binary *binary, bool is_executable)
{
	if (!binary || slice_is(slice_of(binary->path), "[vdso]"))
		return;
	VEC_FOR_EACH (file, &catalog->files)
		if (file->binary == binary ||
		    (binary->fd >= 0 && file->binary->status.st_dev == binary->status.st_dev &&
		     file->binary->status.st_ino == binary->status.st_ino))
			return;

	struct catalog_file file = { .binary = binary, .is_executable = is_executable };

	file.has_go_table = go_table_init(&file.go, binary);
	VEC_PUSH(&catalog->files, file);
}

int catalog_check_go_version(const struct catalog_file *file, struct error *err)
{
	struct slice version = go_version_of(file->binary);

	if (!version.len || (file->has_go_table && file->go.version <= GO_NEWEST))
		return 0;
	return error_set(err, ENOTSUP, GO_NOT_UNDERSTOOD, file->binary->path, SLICE_ARGS(version));
}

static int add_process(struct catalog *catalog, pid_t pid, struct error *err)
{
	struct program *program = user_stacks_program(catalog->stacks, pid);
	struct space *space = &program->sampled;
	int rc = program->refresh_result < 0 ? program_refresh(program, err) : 0;

	if (rc < 0)
		return rc;
	program_adopt_maps(program);
	VEC_FOR_EACH (region, &space->regions)
		if (region->inode && space_code_at(space, region->start))
			add_file(catalog, region->binary, region->is_executable_file);
	return 0;
}

static int add_module(struct catalog *catalog, pid_t pid, const char *path, struct error *err)
{
	AUTO_FREE char *root = must_format("/proc/%d/root", pid);
	AUTO_FREE char *key = must_format("module %s", path);
	struct binary **slot = unwinder_binary_slot(catalog->stacks->unwinder, key, strlen(key));
	int rc = 0;

	if (*slot)
		return 0;

	int root_fd = path[0] == '/' ? open(root, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	int fd = open_regular_file(root_fd, path);

	if (fd == -ENOENT)
		fd = open_regular_file(-1, path);
	if (fd < 0)
		rc = error_system(err, -fd, "cannot open the module %s", path);
	else
		rc = binary_open_fd(fd, path, root_fd, slot, err);
	if (rc < 0)
		close_indirect(&root_fd);
	add_file(catalog, *slot, false);
	return rc;
}

int catalog_fill(struct catalog *catalog, const struct pids *pids, const char *const *modules,
		 size_t module_count, struct error *err)
{
	int rc = 0;

	VEC_FOR_EACH (pid, &pids->list) {
		rc = add_process(catalog, *pid, err);
		if (rc < 0 && rc != -ESRCH)
			return rc;
	}
	if (!catalog->files.len)
		return rc < 0 ? rc : error_set(err, ENOENT, "no file of the target can be read");
	for (size_t i = 0; i < module_count; i++)
		if ((rc = add_module(catalog, pids->list.items[0], modules[i], err)) < 0)
			return rc;
	return 0;
}

void catalog_deinit(struct catalog *catalog)
{
	VEC_FREE(&catalog->files);
}

/* "libc" and "c" mean libc.so.6, but not libcrypt.so.1. */
static bool is_short_for(const char *library, struct slice name)
{
	return slice_take(&name, library) && (!name.len || strchr(".-", name.ptr[0]));
}

bool catalog_file_matches(const struct catalog_file *file, const struct probe *probe)
{
	struct slice name = slice_basename(slice_of(file->binary->path));
	const char *library = probe->library;
	struct stat status;

	if (!library || fnmatch(library, name.ptr, 0) == 0 || is_short_for(library, name) ||
	    (slice_take(&name, "lib") && is_short_for(library, name)))
		return true;
	return strchr(library, '/') &&
	       (strcmp(library, file->binary->path) == 0 ||
		(stat(library, &status) == 0 && status.st_dev == file->binary->status.st_dev &&
		 status.st_ino == file->binary->status.st_ino));
}

bool usdt_matches(const struct usdt_probe *usdt, const struct probe *probe, const char *pattern)
{
	return (!probe->provider || fnmatch(probe->provider, usdt->provider, 0) == 0) &&
	       fnmatch(pattern, usdt->name, 0) == 0;
}

/* The longest word that a matching symbol must hold as it is. It spares demangling all others. */
static char *literal_word_of(const char *pattern)
{
	struct slice best = slice_of("");

	for (const char *at = pattern; *at && !strchr("(<[ @", *at);) {
		struct slice word = { at, 0 };

		while (isalnum((uint8_t)at[word.len]) || at[word.len] == '_')
			word.len++;
		if (word.len > best.len &&
		    !memmem(UNSPELLED_WORDS, sizeof(UNSPELLED_WORDS), word.ptr, word.len))
			best = word;
		at += MAX(word.len, 1);
	}
	return must_strndup(best.ptr, best.len);
}

/* But for blanks, and a @VERSION of `name`. */
static bool is_spelled_like(const char *name, const char *pattern)
{
	for (;; name++, pattern++) {
		name += strspn(name, " ");
		pattern += strspn(pattern, " ");
		if (!*pattern || *name != *pattern)
			return !*pattern && (!*name || *name == '@');
	}
}

/* GCC splits functions: f.cold is entered by a jump, and f.part.0 is called by f. */
static bool is_fragment(const char *symbol, const char *suffix)
{
	const char *found = strstr(symbol, suffix);

	return found && strchr(".", found[strlen(suffix)]);
}

enum match { MATCH_NONE, MATCH_BY_GLOB, MATCH_EXACT };

static enum match match_function(struct profile *profile, const char *pattern,
				 struct found_function *function)
{
	const char *symbol = function->symbol.name;
	struct frame frame = { 0 };

	if (is_fragment(symbol, ".cold"))
		return MATCH_NONE;
	frame_set_function(profile, &frame, slice_of(symbol));
	function->name = frame.name;
	function->signature = frame.signature;

	const char *name = profile_text(profile, frame.name);
	const char *signature = profile_text(profile, frame.signature);

	if (is_spelled_like(symbol, pattern))
		return MATCH_EXACT;
	if (is_fragment(symbol, ".part"))
		return MATCH_NONE;
	if (is_spelled_like(name, pattern) || is_spelled_like(signature, pattern))
		return MATCH_EXACT;
	return fnmatch(pattern, name, 0) == 0 ||
			       (strpbrk(pattern, "(<") && fnmatch(pattern, signature, 0) == 0) ||
			       (pattern[0] == '_' && fnmatch(pattern, symbol, 0) == 0)
		       ? MATCH_BY_GLOB
		       : MATCH_NONE;
}

static int compare_functions(const void *left, const void *right)
{
	const struct found_function *a = left, *b = right;
	int order = COMPARE(a->file, b->file);

	order = order ? order : COMPARE(a->symbol.start, b->symbol.start);
	/* Of aliases, `poll` is better known than `__poll`. */
	order = order ? order : COMPARE(strspn(a->symbol.name, "_"), strspn(b->symbol.name, "_"));
	return order ? order : strcmp(a->symbol.name, b->symbol.name);
}

/* A stripped Go program's functions come from its table, before any that it exports. */
static bool next_function(struct catalog *catalog, const struct catalog_file *file,
			  size_t *position, struct symbol *out)
{
	struct symbolizer *symbolizer = catalog_symbolizer(catalog);
	size_t in_table = file->has_go_table && symbolizer_is_stripped(symbolizer, file->binary)
				  ? file->go.function_count
				  : 0;
	struct go_function go;

	while (*position < in_table) {
		if (!go_table_function(&file->go, (*position)++, &go) || go.is_generated)
			continue;
		*out = (struct symbol){ .name = go.name, .start = go.start, .end = go.end };
		return true;
	}

	size_t in_symbols = *position - in_table;
	bool is_found = symbolizer_next_function(symbolizer, file->binary, &in_symbols, out);

	*position = in_table + in_symbols;
	return is_found;
}

void catalog_find_functions(struct catalog *catalog, const struct probe *probe,
			    struct found_functions *out)
{
	AUTO_FREE char *literal_word = literal_word_of(probe->pattern);
	struct found_functions found = { 0 };
	/* The * in f(char*) is no glob if there is such a function. */
	enum match best = MATCH_BY_GLOB;

	for (size_t i = 0; i < catalog->files.len; i++) {
		struct found_function function = { .file = i };

		for (size_t position = 0; catalog_file_matches(&catalog->files.items[i], probe) &&
					  next_function(catalog, &catalog->files.items[i],
							&position, &function.symbol);) {
			if (!strstr(function.symbol.name, literal_word))
				continue;

			enum match match =
				match_function(catalog->stacks->profile, probe->pattern, &function);

			if (match > best)
				found.list.len = 0;
			best = MAX(best, match);
			if (match == best)
				VEC_PUSH(&found.list, function);
		}
	}
	VEC_SORT(&found.list, compare_functions);
	VEC_FOR_EACH (function, &found.list)
		if (function == found.list.items || function->file != function[-1].file ||
		    function->symbol.start != function[-1].symbol.start)
			VEC_PUSH(&out->list, *function);
	VEC_FREE(&found.list);
}
