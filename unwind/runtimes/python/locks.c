#include "unwind/runtimes/python/locks.h"

#include "unwind/runtimes/python/objects.h"

enum { GIL_LAST_HOLDER = 8, GIL_LOCKED = 16, GIL_CONDITION = 32, CONDITION_SIZE = 48 };
/* Up to 3.13 the lock is a pointer to a semaphore, and later it is a byte of the object. */
enum { RLOCK_LOCK = 16, RLOCK_OWNER = 24, RLOCK_COUNT = 32 };

bool python_futex_is_gil(uint64_t gil, uint64_t futex)
{
	return gil && futex - (gil + GIL_CONDITION) < CONDITION_SIZE;
}

uint64_t python_gil_holder(struct python_memory *memory, uint64_t gil)
{
	python_memory_begin(memory);
	return python_number(memory, gil + GIL_LOCKED, 4) == 1
		       ? python_word(memory, gil + GIL_LAST_HOLDER)
		       : 0;
}

static bool is_rlock(struct python_memory *memory, uint64_t object)
{
	return python_type_is(memory, object, "_thread.RLock");
}

uint64_t python_awaited_rlock(const struct python_layout *layout, struct python_memory *memory,
			      uint64_t futex, uint64_t sp)
{
	enum { SEARCHED_BYTES = 768 };

	python_memory_begin(memory);
	/* The sleeper has a semaphore of its own, and the lock's address lies just before that. */
	if (layout->minor >= 14) {
		uint64_t object = python_word(memory, futex - 8) - RLOCK_LOCK;

		return futex - sp < SEARCHED_BYTES && is_rlock(memory, object) ? object : 0;
	}
	/* A semaphore does not know its object, but the function that waits keeps it for later. */
	for (uint64_t addr = sp; addr - sp < SEARCHED_BYTES; addr += 8) {
		uint64_t object = python_word(memory, addr);

		if (python_word(memory, object + RLOCK_LOCK) == futex && is_rlock(memory, object))
			return object;
		memory->failed = false;
	}
	return 0;
}

uint64_t python_rlock_owner(const struct python_layout *layout, struct python_memory *memory,
			    uint64_t rlock)
{
	python_memory_begin(memory);

	bool is_held = layout->minor >= 14 ? python_number(memory, rlock + RLOCK_LOCK, 1) & 1
					   : python_word(memory, rlock + RLOCK_COUNT) != 0;

	return is_held ? python_word(memory, rlock + RLOCK_OWNER) : 0;
}
