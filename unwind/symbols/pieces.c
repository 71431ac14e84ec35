#include "unwind/symbols/pieces.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static struct pieces *guarded;

static void on_fault(int number, siginfo_t *fault, void *context)
{
	int interrupted_errno = errno;

	for (struct pieces *p = guarded; p; p = p->next) {
		size_t index = ((uintptr_t)fault->si_addr - (uintptr_t)p->start) / PIECE_SIZE;

		if (index < p->count && !p->is_ready[index] && p->prepare(p, index)) {
			p->is_ready[index] = true;
			errno = interrupted_errno;
			return;
		}
	}
	_exit(EXIT_FAILURE);
}

void pieces_guard(struct pieces *pieces)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	sigset_t faults;

	pieces->is_ready = must_alloc(pieces->count + 1, sizeof(bool));
	pieces->next = guarded;
	guarded = pieces;
	sigaction(SIGSEGV, &action, NULL);
	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	sigprocmask(SIG_UNBLOCK, &faults, NULL);
}
