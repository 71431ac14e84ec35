/*
 * usage: step_check STEPS PROGRAM ARG...
 *        step_check STEPS TID
 *
 * A PROGRAM runs freely until it raises SIGURG.
 * Runs a thread one instruction at a time, notes each call and return, and so knows the true
 * return addresses. At every instruction the walker must give those, from all registers and from
 * the few that /proc has. Prints where it was wrong or stopped early, and then the counts.
 */
#include <elf.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/map.h"
#include "capture/process/process.h"

struct call {
	uint64_t return_addr, sp; /* sp at the callee's entry */
};

struct counts {
	const char *name;
	long whole, truncated, within_known_calls, wrong;
};

static struct profile profile;
static struct process process;
static VEC(struct call) calls;
static struct map reported;
static uint8_t stack[128 * KIB];

static bool read_thread(pid_t tid, struct snapshot *snap)
{
	const struct arch *arch = process.space.arch;
	uint64_t words[MAX_PRSTATUS_WORDS];
	struct iovec registers = { words, sizeof(words) };

	if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &registers) < 0)
		return false;
	arch->load_prstatus(&snap->regs, words);

	uint64_t sp = snap->regs.values[arch->sp];

	if (!space_code_at(&process.space, snap->regs.pc) || !space_region_at(&process.space, sp))
		process_reread_maps(&process);

	const struct region *region = space_region_at(&process.space, sp);
	size_t len = region ? MIN(sizeof(stack), region->end - sp) : 0;

	/* As in a perf sample, there is no red zone. */
	snap->copies[0] = (struct memory_copy){ sp, stack, process_read(&process, sp, stack, len) };
	snap->copy_count = 1;
	return true;
}

static void note_call_or_return(const struct registers *before, const struct snapshot *snap)
{
	const struct arch *arch = process.space.arch;
	uint64_t sp = snap->regs.values[arch->sp], pc = snap->regs.pc, link = 0;

	if (calls.len && arch->link && calls.items[calls.len - 1].return_addr == pc &&
	    calls.items[calls.len - 1].sp == sp)
		calls.len--;
	while (calls.len && calls.items[calls.len - 1].sp < sp)
		calls.len--;
	if (arch->link)
		link = snap->regs.values[arch->link];
	else if (sp == before->values[arch->sp] - 8)
		snapshot_read_word(snap, sp, &link);
	if (link > before->pc && link <= before->pc + (arch->link ? 4 : 8) && pc != link &&
	    (!arch->link || link != before->values[arch->link] || pc - before->pc > 64))
		VEC_PUSH(&calls, { link, sp });
}

static void report(const struct counts *counts, const char *what, const struct raw_frame *frame)
{
	const struct module *module = profile_module(&profile, frame->module);

	if ((*map_slot(&reported, frame->addr * 31 + what[0] + counts->name[0]))++ == 0)
		printf("%s: %s after %s+0x%" PRIx64 "\n", counts->name, what,
		       profile_text(&profile, module->path), frame->addr - module->bias);
}

static void check(const struct snapshot *snap, struct counts *counts, bool reports_truncation)
{
	const struct walk *walk = unwinder_walk(process.unwinder, &process.space, snap);
	const struct raw_frame *frames = walk->frames.items;

	for (size_t i = 1; i <= calls.len; i++) {
		if (i < walk->frames.len ? frames[i].addr != calls.items[calls.len - i].return_addr
					 : i == walk->frames.len && walk->end == STACK_COMPLETE) {
			report(counts, "wrong", &frames[i - 1]);
			counts->wrong++;
			return;
		}
	}
	if (walk->end == STACK_COMPLETE) {
		counts->whole++;
		return;
	}
	counts->truncated++;
	counts->within_known_calls += walk->frames.len <= calls.len;
	if (reports_truncation && walk->frames.len <= calls.len)
		report(counts, "truncated", &frames[walk->frames.len - 1]);
}

static pid_t start(char **argv)
{
	pid_t tid = (pid_t)strtol(argv[0], NULL, 10);

	int status;

	if (tid)
		return ptrace(PTRACE_ATTACH, tid, NULL, NULL) < 0 ? -1 : tid;
	tid = fork();
	if (tid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(argv[0], argv);
		_exit(127);
	}
	if (tid < 0 || waitpid(tid, &status, 0) < 0 || ptrace(PTRACE_CONT, tid, NULL, NULL) < 0)
		return -1;
	return tid;
}

static void step_through(pid_t tid, long steps, struct counts *all, struct counts *few)
{
	const struct arch *arch = process.space.arch;
	struct snapshot snap = { 0 };
	struct registers before = { 0 };

	for (int status, signal = 0; steps-- && read_thread(tid, &snap);) {
		note_call_or_return(&before, &snap);
		before = snap.regs;
		check(&snap, all, true);
		snap.regs.known = REG_BIT(arch->sp);
		check(&snap, few, false);
		do {
			if (ptrace(PTRACE_SINGLESTEP, tid, NULL, (long)signal) < 0 ||
			    waitpid(tid, &status, __WALL) < 0 || !WIFSTOPPED(status))
				return;
			/* A handler's frame is made by no call, so what lies outside it is
			 * forgotten. */
			calls.len = signal ? 0 : calls.len;
			signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
		} while (signal);
	}
}

int main(int argc, char **argv)
{
	struct counts counts[] = { { "all registers" }, { "sp and pc" } };
	pid_t tid = argc > 2 ? start(argv + 2) : -1;
	struct error err;
	int status;

	if (tid < 0 || waitpid(tid, &status, __WALL) < 0 || !WIFSTOPPED(status)) {
		fprintf(stderr, "step_check: cannot trace that program or thread\n");
		return 2;
	}
	profile_init(&profile);

	struct unwinder *unwinder =
		unwinder_create(&profile, &(struct unwinder_options){ .symbols.no_lines = true });

	if (process_open(&process, tid, &profile, unwinder, &err) < 0 ||
	    process_refresh(&process, &err) < 0)
		return 2;
	step_through(tid, strtol(argv[1], NULL, 10), &counts[0], &counts[1]);
	ptrace(WSTOPSIG(status) == SIGURG ? PTRACE_KILL : PTRACE_DETACH, tid, NULL, NULL);
	for (size_t i = 0; i < ARRAY_LEN(counts); i++)
		printf("%s: %ld whole, %ld truncated (%ld within known calls), %ld wrong\n",
		       counts[i].name, counts[i].whole, counts[i].truncated,
		       counts[i].within_known_calls, counts[i].wrong);
	return counts[0].wrong || counts[1].wrong;
}
