/*
 * Prints addresses of its own code, each with the frames that it must resolve to:
 *
 *	ELF_ADDR NAME:LINE,NAME:LINE...
 */
#include <link.h>
#include <stdarg.h>
#include <stdio.h>

#define INLINED __attribute__((always_inline))
#define KEPT __attribute__((noinline))
#define TEN_TIMES(code) code code code code code code code code code code

static int find_bias(dl_phdr_info *program, size_t, void *bias)
{
	*static_cast<ElfW(Addr) *>(bias) = program->dlpi_addr;
	return 1;
}

KEPT __attribute__((format(printf, 1, 2))) static void report(const char *frames, ...)
{
	ElfW(Addr) bias = 0;
	va_list lines;

	dl_iterate_phdr(find_bias, &bias);
	printf("%zx ", reinterpret_cast<ElfW(Addr)>(__builtin_return_address(0)) - 1 - bias);
	va_start(lines, frames);
	vprintf(frames, lines);
	va_end(lines);
	putchar('\n');
}

/* Follows each call, so that none is a tail call. */
static volatile int calls;

/* With --gc-sections its DWARF is left at address 0, from where it reaches over live code. */
void discarded()
{
	TEN_TIMES(TEN_TIMES(TEN_TIMES(calls = calls * 3 + 1;)))
}

namespace app
{
namespace
{
struct queue {
	INLINED void push(int outer_line, int middle_line)
	{
		const char *const frames = "app::(anonymous namespace)::queue::push:%d,"
					   "app::enqueue:%d,app::entry:%d";

		report(frames, __LINE__, middle_line, outer_line);
		calls = 1;
	}
};
} // namespace

INLINED static inline void enqueue(int outer_line)
{
	queue().push(outer_line, __LINE__);
}

KEPT void entry()
{
	enqueue(__LINE__);
}

template <typename T> struct box {
	KEPT static void open()
	{
		report("app::box::open:%d", __LINE__);
		calls = 2;
	}
};

__attribute__((cold)) KEPT static void rare()
{
	calls = 3;
}

/* gcc moves the branch to split.cold. */
KEPT static void split()
{
	if (calls) {
		rare();
		report("app::split:%d", __LINE__);
	}
	calls = 4;
}
} // namespace app

int main()
{
	struct local {
		KEPT static void run()
		{
			report("main::local::run:%d", __LINE__);
			calls = 5;
		}
	};

	app::entry();
	app::box<int>::open();
	app::split();
	local::run();
	return 0;
}
