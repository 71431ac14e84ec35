#include "unwind/runtimes/python/interpreter.h"

#include "base/map.h"
#include "unwind/code/exports.h"
#include "unwind/walk/fde_index.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"

struct symbols {
	struct exports exports;
	uint64_t bias;
};

static bool defines(const struct symbols *symbols, const char *name)
{
	Elf64_Sym symbol;

	return exports_find(&symbols->exports, name, &symbol);
}

static uint64_t address_of(const struct symbols *symbols, const char *name)
{
	Elf64_Sym symbol;

	return exports_find(&symbols->exports, name, &symbol) ? symbol.st_value + symbols->bias : 0;
}

/* A program that refers to a library's variable has the copy that all code uses. */
static uint64_t variable_of(const struct symbols *program, const struct symbols *library,
			    const char *name)
{
	uint64_t addr = program->exports.binary ? address_of(program, name) : 0;

	return addr ? addr : address_of(library, name);
}

static bool has_python_name(const struct space *space, const struct region *region)
{
	struct slice name = slice_basename(profile_string(space->profile, region->path));

	return slice_starts_with(name, region->is_executable_file ? "python" : "libpython");
}

/* As sys.hexversion has it, or 0 if it is older than 3.9. Before 3.11 only the exports tell. */
static uint32_t version_of(const struct symbols *symbols)
{
	uint64_t addr = address_of(symbols, "Py_Version");
	uint32_t version = 0;

	if (!addr && defines(symbols, "PyIter_Send"))
		return 0x030a00f0;
	if (!addr)
		return defines(symbols, "PyFrame_GetCode") ? 0x030900f0 : 0;

	struct slice bytes = binary_bytes_at(symbols->exports.binary, addr - symbols->bias);

	if (bytes.len >= sizeof(version))
		memcpy(&version, bytes.ptr, sizeof(version));
	return version;
}

static int choose_layout(struct python_interpreter *python, const struct symbols *symbols,
			 struct error *err)
{
	enum { FINAL_RELEASE = 0xf0 };
	uint32_t version = version_of(symbols), major = version >> 24, minor = version >> 16 & 0xff;
	/* The file has the table too, and has it before the interpreter has started. */
	struct slice table =
		binary_bytes_at(python->binary, address_of(symbols, "_PyRuntime") - python->bias);
	const char *kind;

	if (!version)
		return error_set(err, ENOTSUP, "this Python is older than 3.%d",
				 OLDEST_PYTHON_MINOR);
	if (major != 3 || minor < OLDEST_PYTHON_MINOR || minor > NEWEST_PYTHON_MINOR)
		kind = "a version that is not known";
	else if ((version & FINAL_RELEASE) != FINAL_RELEASE)
		kind = "a pre-release";
	else if (defines(symbols, "_Py_NegativeRefcount") ||
		 (minor < 13 && defines(symbols, "_Py_ForgetReference"))) /* later builds all may */
		kind = "a debug build";
	else
		kind = python_layout_init(&python->layout, minor, table);
	return kind ? error_set(err, ENOTSUP, "this Python %u.%u is %s", major, minor, kind) : 0;
}

/*
 * A stripped file has no name for the evaluator's cold part. That is a function into whose middle
 * the evaluator jumps again and again, which no stray bytes and no tail calls do.
 */
static void find_moved_parts(struct python_interpreter *python)
{
	enum { JUMP = 0xe9, ESCAPE = 0x0f, JUMP_IF = 0x80, ENOUGH_JUMPS = 16 };
	const struct address_range *evaluator = &python->evaluator[0];
	uint64_t start = evaluator->start - python->bias, size = evaluator->end - evaluator->start;
	struct slice code = binary_bytes_at(python->binary, start);
	const uint8_t *bytes = (const uint8_t *)code.ptr;
	CLEANUP(map_deinit) struct map jumps_by_function = { 0 };
	struct code_range function = { 0 };
	size_t count = 1;

	for (size_t i = 2; i + 4 <= MIN(code.len, size) && count < MAX_EVALUATOR_PARTS; i++) {
		int32_t distance;

		if (bytes[i - 1] != JUMP &&
		    (bytes[i - 2] != ESCAPE || (bytes[i - 1] & 0xf0) != JUMP_IF))
			continue;
		memcpy(&distance, bytes + i, sizeof(distance));

		uint64_t target = start + i + 4 + (uint64_t)(int64_t)distance;
		bool is_as_before = target >= function.start && target < function.end;

		if (target - start < size ||
		    (!is_as_before && !fde_bounds(python->binary, target, &function)))
			continue;
		if (target != function.start &&
		    ++*map_slot(&jumps_by_function, function.start) == ENOUGH_JUMPS)
			python->evaluator[count++] =
				(struct address_range){ .start = function.start + python->bias,
							.end = function.end + python->bias };
	}
}

static int examine(struct python_interpreter *python, const struct space *space,
		   const struct region *region, const struct symbols *program, struct error *err)
{
	struct symbols symbols = { .bias = region->bias };
	bool is_named = has_python_name(space, region);
	Elf64_Sym evaluator;

	exports_init(&symbols.exports, region->binary);
	/* A program that is linked statically exports nothing, and its other table is slow. */
	if (!binary_segment(region->binary, PT_INTERP) && region->is_executable_file &&
	    (is_named || binary_section(region->binary, ".PyRuntime", NULL))) {
		exports_init_unexported(&symbols.exports, region->binary);
		if (!symbols.exports.symbols.len)
			return error_set(err, ENOTSUP, "this Python has no symbols at all");
	}
	if (!defines(&symbols, "PyEval_EvalFrameEx") && !defines(&symbols, EVALUATOR))
		return -ENOENT;
	*python = (struct python_interpreter){
		.runtime = variable_of(program, &symbols, "_PyRuntime"),
		.code_type = variable_of(program, &symbols, "PyCode_Type"),
		.binary = region->binary,
		.bias = region->bias,
		.has_own_file = is_named,
	};

	int rc = choose_layout(python, &symbols, err);

	if (rc < 0)
		return rc;
	if (!python->runtime || !python->code_type ||
	    !exports_find(&symbols.exports, EVALUATOR, &evaluator))
		return error_set(err, ENOTSUP, "this Python hides its state");
	python->evaluator[0].start = evaluator.st_value + python->bias;
	python->evaluator[0].end = python->evaluator[0].start + evaluator.st_size;
	if (python->binary->machine == EM_X86_64)
		find_moved_parts(python);
	return 0;
}

int python_interpreter_find(struct python_interpreter *python, struct space *space,
			    struct error *err)
{
	struct symbols program = { 0 };
	int rc = -ENOENT;

	/* The program comes first, and then the libraries. */
	for (int is_library = 0; is_library <= 1; is_library++)
		for (size_t i = 0; i < space->code.len && rc == -ENOENT; i++) {
			const struct region *region = &space->regions.items[space->code.items[i]];

			if (region->is_executable_file == is_library ||
			    (is_library && !has_python_name(space, region)))
				continue;
			region = space_code_at(space, region->start);
			if (!region || !region->binary)
				continue;
			if (!is_library) {
				exports_init(&program.exports, region->binary);
				program.bias = region->bias;
			}
			rc = examine(python, space, region, &program, err);
		}
	return rc;
}
