#include "base/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buf.h"

#define NOBODY 65534

static const int allowed_calls[] = {
	SCMP_SYS(read),		SCMP_SYS(write),	  SCMP_SYS(recvmsg),	  SCMP_SYS(lseek),
	SCMP_SYS(fstat),	SCMP_SYS(close),	  SCMP_SYS(brk),	  SCMP_SYS(mmap),
	SCMP_SYS(mremap),	SCMP_SYS(munmap),	  SCMP_SYS(mprotect),	  SCMP_SYS(madvise),
	SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(futex),
	SCMP_SYS(sigaltstack), /* for the sanitizers */
	SCMP_SYS(sysinfo),     /* for qsort() */
	SCMP_SYS(exit_group),
};

/*
 * A fork keeps its parent's shared memory, which needs no system call to be used: BPF's rings with
 * the targets' stacks, the settings of BPF programs, and the tracer's buffers.
 */
static int unmap_shared_memory(void)
{
	CLEANUP(buf_deinit) struct buf maps = { 0 };
	int rc = buf_read_file(&maps, AT_FDCWD, "/proc/self/maps", SIZE_MAX);

	for (struct slice rest = buf_slice(&maps); rc == 0 && rest.len;) {
		struct slice line = slice_take_until(&rest, '\n');
		uint64_t start, end;

		if (!slice_take_hex(&line, &start) || !slice_take(&line, "-") ||
		    !slice_take_hex(&line, &end))
			return -EINVAL;
		/* The C library maps its locales shared, but only to read them. */
		if (slice_starts_with(line, " rw-s") ||
		    (slice_starts_with(line, " r--s") && !memchr(line.ptr, '/', line.len)))
			munmap((void *)start, end - start); /* NOLINT(performance-no-int-to-ptr) */
	}
	return rc;
}

static void drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 },
				      none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/*
	 * A parent without CAP_KILL could not end another user's process. The calls fail in a user
	 * namespace that has no such user. glibc's wrappers would look for the parent's threads.
	 */
	if (geteuid() == 0 && syscall(SYS_capget, &header, held) == 0 &&
	    held[0].effective & 1U << CAP_KILL) {
		syscall(SYS_setgroups, 0, NULL);
		syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY);
		syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY);
	}
	syscall(SYS_capset, &header, none);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static int load_filter(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int rc = filter ? 0 : -ENOMEM;

	for (size_t i = 0; rc == 0 && i < ARRAY_LEN(allowed_calls); i++)
		rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
	/* This is how glibc 2.33 to 2.38 do fstat(). */
	if (rc == 0)
		rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(newfstatat), 1,
				      SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH));
	if (rc == 0)
		rc = seccomp_load(filter);
	seccomp_release(filter);
	return rc;
}

int confine_process(struct error *err)
{
	pid_t parent = getppid();
	int unmapped = unmap_shared_memory();

	drop_privileges();
	/* A change of user cancels the request to die with the parent. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(1);
	/* A core would hold the target's stacks. The limit alone does not stop one that is piped.
	 */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	prctl(PR_SET_DUMPABLE, 0);

	int rc = load_filter();

	if (rc < 0)
		return error_system(err, -rc, "cannot load a seccomp filter");
	return unmapped < 0 ? error_system(err, -unmapped, "cannot read /proc/self/maps") : 0;
}
