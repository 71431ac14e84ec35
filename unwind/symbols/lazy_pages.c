#include "unwind/symbols/lazy_pages.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static struct lazy_pages *guarded;

static void on_fault(int number, siginfo_t *fault, void *context)
{
	int interrupted_errno = errno;

	for (struct lazy_pages *p = guarded; p; p = p->next) {
		size_t index = ((uintptr_t)fault->si_addr - (uintptr_t)p->start) / LAZY_PAGE_SIZE;

		if (index < p->count && !p->is_ready[index] && p->prepare(p, index)) {
			p->is_ready[index] = true;
			errno = interrupted_errno;
			return;
		}
	}
	_exit(EXIT_FAILURE);
}

void lazy_pages_guard(struct lazy_pages *pages)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	sigset_t faults;

	pages->is_ready = must_alloc(pages->count + 1, sizeof(bool));
	pages->next = guarded;
	guarded = pages;
	sigaction(SIGSEGV, &action, NULL);
	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	sigprocmask(SIG_UNBLOCK, &faults, NULL);
}
