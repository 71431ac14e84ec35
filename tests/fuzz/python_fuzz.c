/*
 * The readers of CPython's memory, on a small interpreter that the input damages. Its first byte
 * chooses the version, and each four after that change one word.
 */
#include "tests/fuzz/fuzz.h"
#include "unwind/runtimes/python/locks.h"
#include "unwind/runtimes/python/stack.h"

#define BASE UINT64_C(0x100000)
#define SLOT_SIZE 1024
#define PTHREAD 0x7000
#define FIRST_LINE 7

/* Each has a slot of the memory. */
enum object {
	TABLE,
	RUNTIME,
	INTERPRETER,
	THREAD,
	CALL,
	ROOT_CALL,
	FRAME,
	ENTRY_FRAME,
	CODE,
	CODE_TYPE,
	STRING_TYPE,
	NAME,
	FILE_NAME,
	LINES,
	SELF,
	SELF_TYPE,
	DICT,
	KEYS,
	KEY,
	GIL,
	RLOCK,
	RLOCK_TYPE,
	RLOCK_TYPE_NAME,
	STACK,
	OBJECT_COUNT,
};

static uint8_t image[OBJECT_COUNT][SLOT_SIZE];
static struct python_interpreter python;
static struct python_memory memory;
static struct python_stack stack;

static uint64_t at(enum object object)
{
	return BASE + (uint64_t)object * SLOT_SIZE;
}

static void put(enum object object, size_t offset, uint64_t word)
{
	memcpy(image[object] + offset, &word, sizeof(word));
}

static size_t read_image(void *context, uint64_t addr, void *bytes, size_t len)
{
	if (addr - BASE > sizeof(image) - len)
		return 0;
	memcpy(bytes, (const uint8_t *)image + (addr - BASE), len);
	return len;
}

static const char *read_table(struct python_layout *layout, uint32_t minor)
{
	return python_layout_init(layout, minor,
				  (struct slice){ .ptr = (char *)image[TABLE], .len = SLOT_SIZE });
}

static void build_table(uint32_t minor)
{
	memcpy(image[TABLE], "xdebugpy", sizeof("xdebugpy"));
	put(TABLE, 8, 3 << 24 | minor << 16);
	for (size_t offset = 24; offset < SLOT_SIZE; offset += 8)
		put(TABLE, offset, offset);
	FUZZ_CHECK(!read_table(&python.layout, minor));
}

static void build_string(enum object object, const char *text)
{
	put(object, OBJECT_TYPE, at(STRING_TYPE));
	put(object, OBJECT_SIZE, strlen(text));
	put(object, 32, 0x64); /* compact, ASCII, one byte wide */
	memcpy(image[object] + python.layout.ascii_size, text, strlen(text) + 1);
}

static void build_thread(const struct python_layout *layout)
{
	put(RUNTIME, layout->runtime.interpreters, at(INTERPRETER));
	put(INTERPRETER, layout->interpreter.threads, at(THREAD));
	if (layout->interpreter.gil_pointer)
		put(INTERPRETER, layout->interpreter.gil_pointer, at(GIL));
	put(THREAD, layout->thread.interpreter, at(INTERPRETER));
	put(THREAD, layout->thread.pthread, PTHREAD);
	put(THREAD, layout->thread.frame, at(layout->call.previous ? CALL : FRAME));
	put(CALL, layout->call.previous, at(ROOT_CALL));
	put(CALL, layout->call.frame, at(FRAME));
	put(FRAME, layout->frame.code, at(CODE));
	put(FRAME, layout->frame.locals, at(SELF));
	if (layout->minor >= 11)
		put(FRAME, layout->frame.instruction, at(CODE) + layout->code.instructions);
	if (layout->minor >= 12)
		put(FRAME, layout->frame.previous, at(ENTRY_FRAME));
	image[FRAME][layout->frame.state] = layout->minor == 9;
	image[ENTRY_FRAME][layout->frame.state] = 3;
}

static void build_code(const struct python_layout *layout)
{
	put(CODE, OBJECT_TYPE, at(CODE_TYPE));
	put(CODE, layout->code.name, at(NAME));
	put(CODE, layout->code.file, at(FILE_NAME));
	put(CODE, layout->code.lines, at(LINES));
	put(CODE, layout->code.first_line, FIRST_LINE);
	put(STRING_TYPE, TYPE_FLAGS, 1 << 28);
	build_string(NAME, "_bootstrap");
	build_string(FILE_NAME, "threading.py");
	put(LINES, OBJECT_SIZE, 8);
	put(LINES, BYTES_DATA, 0x80); /* in every form, a range on the first line */
}

/* An instance with a dictionary of its own, whose one entry is the name. */
static void build_thread_object(bool is_old)
{
	put(SELF, OBJECT_TYPE, at(SELF_TYPE));
	put(SELF_TYPE, 288, 16);
	put(SELF, 16, at(DICT));
	put(DICT, 32, at(KEYS));
	put(KEYS, 8, is_old ? 8 : 4 << 8);
	put(KEYS, is_old ? 32 : 24, 1);
	put(KEYS, 56, at(KEY));
	put(KEYS, 64, at(NAME));
	build_string(KEY, "_name");
}

static void build_rlock(void)
{
	put(RLOCK, OBJECT_TYPE, at(RLOCK_TYPE));
	put(RLOCK_TYPE, TYPE_NAME, at(RLOCK_TYPE_NAME));
	memcpy(image[RLOCK_TYPE_NAME], "_thread.RLock", sizeof("_thread.RLock"));
	put(RLOCK, 16, at(STACK) + 16);
	put(STACK, 0, at(RLOCK));
	put(STACK, 8, at(RLOCK) + 16);
}

static void damage(const uint8_t change[4])
{
	enum object object = change[0] % OBJECT_COUNT;
	size_t offset = (size_t)change[1] * 8 % SLOT_SIZE;

	if (change[2] < 8)
		image[object][offset + change[2]] = change[3];
	else if (change[2] < 8 + OBJECT_COUNT)
		put(object, offset, at(change[2] - 8) + change[3]);
	else
		put(object, offset, (uint64_t)(int8_t)change[3] << change[2] % 64);
}

static void check_text(struct python_text text)
{
	FUZZ_CHECK(text.start + text.len <= stack.text_len);
}

static bool read_thread(const struct python_thread *thread)
{
	python_gil_holder(&memory, thread->gil);
	python_memory_begin(&memory);
	if (!python_thread_has_frames(&python, &memory, thread) ||
	    !python_stack_copy(&stack, &python, &memory, thread))
		return false;
	FUZZ_CHECK(stack.depth && stack.depth <= MAX_PYTHON_FRAMES);
	FUZZ_CHECK(stack.text_len <= sizeof(stack.text));
	check_text(stack.thread_name);
	for (uint32_t i = 0; i < stack.depth; i++) {
		check_text(stack.frames[i].name);
		check_text(stack.frames[i].file);
		FUZZ_CHECK(stack.frames[i].call <= stack.call_count);
	}
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum { VERSIONS = NEWEST_PYTHON_MINOR - OLDEST_PYTHON_MINOR + 1 };
	uint32_t minor = OLDEST_PYTHON_MINOR + (size ? data[0] % VERSIONS : 0);
	struct python_threads threads = { 0 };

	memset(image, 0, sizeof(image));
	python = (struct python_interpreter){ .runtime = at(RUNTIME), .code_type = at(CODE_TYPE) };
	memory.read = read_image;
	build_table(minor);
	build_thread(&python.layout);
	build_code(&python.layout);
	build_thread_object(minor <= 10);
	build_rlock();
	for (size_t i = 1; i + 4 <= size; i += 4)
		damage(data + i);
	if (read_table(&python.layout, minor))
		return 0;
	python_threads_refresh(&threads, &python, &memory);

	bool has_stack = threads.list.len && read_thread(threads.list.items);
	uint64_t rlock = python_awaited_rlock(&python.layout, &memory, at(STACK) + 16, at(STACK));

	python_rlock_owner(&python.layout, &memory, rlock);
	/* Without damage all is found, or else the fuzzer would reach little. */
	FUZZ_CHECK(size > 4 || (has_stack && stack.frames[0].line == FIRST_LINE &&
				stack.thread_name.len && rlock == at(RLOCK)));
	VEC_FREE(&threads.list);
	return 0;
}
