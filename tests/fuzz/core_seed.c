/*
 * A program, its library (-DLIBRARY), or both in one (-DSTATIC too). Without libc their core is
 * small, and the fuzzer spends its time on its structure.
 */
void stop_here(volatile char *room);

#ifdef LIBRARY
void stop_here(volatile char *room)
{
	__builtin_trap();
}
#endif

#if defined(STATIC) || !defined(LIBRARY)
void begin(void);

static void descend(int depth)
{
	volatile char room[32];

	if (depth)
		descend(depth - 1);
	stop_here(room);
}

void begin(void)
{
	descend(2);
}
#endif
