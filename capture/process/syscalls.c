#include "capture/process/syscalls.h"

#include "base/kernel.h"

enum { PLAIN, SURVIVES_STOP, MAY_BE_REPEATED };

#define CALL(name, habit) [SYS_##name] = { #name, habit }

static const struct syscall_facts {
	const char *name;
	uint8_t habit;
} calls[] = {
	/* clang-format off */
	CALL(futex, SURVIVES_STOP), CALL(ppoll, SURVIVES_STOP), CALL(pselect6, SURVIVES_STOP),
	CALL(nanosleep, SURVIVES_STOP), CALL(clock_nanosleep, SURVIVES_STOP),
	CALL(rt_sigsuspend, SURVIVES_STOP), CALL(wait4, SURVIVES_STOP), CALL(waitid, SURVIVES_STOP),
	CALL(restart_syscall, SURVIVES_STOP),

	CALL(epoll_pwait, MAY_BE_REPEATED), CALL(rt_sigtimedwait, MAY_BE_REPEATED),
	CALL(semop, MAY_BE_REPEATED), CALL(semtimedop, MAY_BE_REPEATED),
	CALL(io_getevents, MAY_BE_REPEATED), CALL(io_uring_enter, MAY_BE_REPEATED),
	CALL(accept, MAY_BE_REPEATED), CALL(accept4, MAY_BE_REPEATED),
	CALL(read, MAY_BE_REPEATED), CALL(readv, MAY_BE_REPEATED),
	CALL(write, MAY_BE_REPEATED), CALL(writev, MAY_BE_REPEATED),
	CALL(recvfrom, MAY_BE_REPEATED), CALL(recvmsg, MAY_BE_REPEATED), CALL(recvmmsg, MAY_BE_REPEATED),
	CALL(sendto, MAY_BE_REPEATED), CALL(sendmsg, MAY_BE_REPEATED), CALL(sendmmsg, MAY_BE_REPEATED),
	CALL(epoll_pwait2, MAY_BE_REPEATED),

	CALL(pread64, PLAIN), CALL(pwrite64, PLAIN), CALL(preadv, PLAIN), CALL(pwritev, PLAIN),
	CALL(preadv2, PLAIN), CALL(pwritev2, PLAIN), CALL(sendfile, PLAIN), CALL(splice, PLAIN),
	CALL(copy_file_range, PLAIN), CALL(fsync, PLAIN), CALL(fdatasync, PLAIN), CALL(sync, PLAIN),
	CALL(syncfs, PLAIN), CALL(sync_file_range, PLAIN), CALL(fallocate, PLAIN),
	CALL(ftruncate, PLAIN), CALL(truncate, PLAIN), CALL(openat, PLAIN), CALL(close, PLAIN),
	CALL(unlinkat, PLAIN), CALL(renameat, PLAIN), CALL(renameat2, PLAIN), CALL(mkdirat, PLAIN),
	CALL(newfstatat, PLAIN), CALL(fstat, PLAIN), CALL(statx, PLAIN), CALL(statfs, PLAIN),
	CALL(getdents64, PLAIN), CALL(lseek, PLAIN), CALL(flock, PLAIN), CALL(fcntl, PLAIN),
	CALL(ioctl, PLAIN), CALL(connect, PLAIN), CALL(io_submit, PLAIN), CALL(io_pgetevents, PLAIN),
	CALL(mmap, PLAIN), CALL(munmap, PLAIN), CALL(mremap, PLAIN), CALL(mprotect, PLAIN),
	CALL(madvise, PLAIN), CALL(msync, PLAIN), CALL(mlock, PLAIN), CALL(brk, PLAIN),
	CALL(clone, PLAIN), CALL(clone3, PLAIN), CALL(execve, PLAIN), CALL(exit, PLAIN),
	CALL(exit_group, PLAIN), CALL(msgrcv, PLAIN), CALL(msgsnd, PLAIN),
	CALL(mq_timedreceive, PLAIN), CALL(mq_timedsend, PLAIN), CALL(getrandom, PLAIN),
	CALL(sched_yield, PLAIN), CALL(kill, PLAIN), CALL(tgkill, PLAIN),

#ifdef __x86_64__
	CALL(poll, SURVIVES_STOP), CALL(select, SURVIVES_STOP), CALL(pause, SURVIVES_STOP),
	CALL(epoll_wait, MAY_BE_REPEATED),
	CALL(open, PLAIN), CALL(stat, PLAIN), CALL(lstat, PLAIN), CALL(access, PLAIN),
	CALL(unlink, PLAIN), CALL(rename, PLAIN), CALL(mkdir, PLAIN), CALL(rmdir, PLAIN),
	CALL(fork, PLAIN), CALL(vfork, PLAIN),
#endif
	/* clang-format on */
};

static struct syscall_facts facts_of(long number)
{
	return (size_t)number < ARRAY_LEN(calls) ? calls[number] : (struct syscall_facts){ 0 };
}

const char *syscall_name(long number)
{
	return facts_of(number).name;
}

bool syscall_survives_stop(long number)
{
	return facts_of(number).habit == SURVIVES_STOP;
}

bool syscall_may_be_repeated(long number)
{
	return facts_of(number).habit == MAY_BE_REPEATED;
}

string_id add_syscall_name(struct profile *profile, long number)
{
	if (number < 0)
		return 0;

	const char *name = syscall_name(number);
	AUTO_FREE char *numbered = name ? NULL : must_format("syscall_%ld", number);

	return profile_add_text(profile, name ? name : numbered);
}
