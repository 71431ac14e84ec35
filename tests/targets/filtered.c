/*
 * filtered strict|lenient timed|untimed|busy
 *
 * It polls under a seccomp filter. A strict one kills it for restart_syscall, and a lenient one, as
 * in a container, only for another call. Built with -rdynamic, its sleep is one that can be walked
 * only with a stop. It announces "woken" if that sleep ends.
 */
#include <alloca.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "tests/targets/target.h"

void idle(int size, int timeout_ms);

FRAME void idle(int size, int timeout_ms)
{
	char *bytes = alloca(size);

	KEEP(bytes);
	poll(NULL, 0, timeout_ms);
	KEEP(bytes);
}

FRAME static void work(void)
{
	for (int i = 0; i < 400000; i++)
		NO_TAIL_CALL();
}

static void forbid(unsigned call)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { .len = sizeof(filter) / sizeof(*filter), .filter = filter };

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	target_init();
	/* Every filter of a thread counts, so the one that matters lies between two others. */
	forbid(SYS_reboot);
	forbid(strcmp(argv[1], "strict") == 0 ? SYS_restart_syscall : SYS_acct);
	forbid(SYS_swapon);
	announce("ready");
	while (strcmp(argv[2], "busy") == 0) {
		work();
		poll(NULL, 0, 1);
	}
	idle(argc * 100, strcmp(argv[2], "timed") == 0 ? 1000000 : -1);
	announce("woken");
	return 0;
}
