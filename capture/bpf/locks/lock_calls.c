#include "capture/bpf/locks/lock_calls.h"

#include <unistd.h>

#include "base/clock.h"
#include "capture/bpf/locks/records.h"
#include "unwind/probe_places/probe_places.h"

#define TRIAL_ROUNDS 5
#define TRIAL_CALLS 50

static const struct {
	const char *name;
	enum lock_call call;
} functions[] = {
	{ "pthread_mutex_unlock", CALL_MUTEX_UNLOCK },
	{ "pthread_mutex_lock", CALL_MUTEX_LOCK },
	{ "pthread_mutex_trylock", CALL_MUTEX_LOCK },
	{ "pthread_mutex_timedlock", CALL_MUTEX_LOCK },
	{ "pthread_mutex_clocklock", CALL_MUTEX_LOCK },
	{ "pthread_cond_wait", CALL_CONDITION_WAIT },
	{ "pthread_cond_timedwait", CALL_CONDITION_WAIT },
	{ "pthread_cond_clockwait", CALL_CONDITION_WAIT },
	{ "pthread_rwlock_unlock", CALL_RWLOCK_UNLOCK },
	{ "pthread_rwlock_rdlock", CALL_READ_LOCK },
	{ "pthread_rwlock_tryrdlock", CALL_READ_TRY },
	{ "pthread_rwlock_timedrdlock", CALL_READ_TRY },
	{ "pthread_rwlock_clockrdlock", CALL_READ_TRY },
	{ "pthread_rwlock_wrlock", CALL_WRITE_LOCK },
	{ "pthread_rwlock_trywrlock", CALL_WRITE_LOCK },
	{ "pthread_rwlock_timedwrlock", CALL_WRITE_LOCK },
	{ "pthread_rwlock_clockwrlock", CALL_WRITE_LOCK },
};

struct lock_function {
	struct code_range range;
	size_t index; /* in functions[] */
};

struct library {
	VEC(struct lock_function) functions;
	bool is_musl;
};

static void add_function(struct library *library, const struct symbol *symbol, size_t index)
{
	VEC_FOR_EACH (known, &library->functions)
		if (known->range.start == symbol->start)
			return;
	VEC_PUSH(&library->functions,
		 { .range = { .start = symbol->start, .end = symbol->end }, .index = index });
}

static void read_library(struct symbolizer *symbolizer, struct binary *binary, struct library *out)
{
	struct symbol symbol;

	for (size_t position = 0;
	     symbolizer_next_function(symbolizer, binary, &position, &symbol);) {
		struct slice versioned = slice_of(symbol.name);
		struct slice name = slice_take_until(&versioned, '@');

		/* The first is its loader's, and the second is in a static program's table. */
		out->is_musl |= slice_is(name, "__dls3") || slice_is(name, "__init_tp");
		for (size_t i = 0; i < ARRAY_LEN(functions) && symbol.type == STT_FUNC; i++)
			if (slice_is(name, functions[i].name))
				add_function(out, &symbol, i);
	}
}

/* Up to glibc 2.33, libc's functions only pass the call on to libpthread's. */
static struct binary *find_library(struct symbolizer *symbolizer, struct space *space,
				   struct library *out)
{
	static const char *const prefixes[] = { "libpthread", "libc.", "libc-", "ld-musl", NULL };

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
		VEC_FOR_EACH (index, &space->code) {
			const struct region *code = &space->regions.items[*index];
			struct slice name =
				slice_basename(profile_string(space->profile, code->path));

			if (prefixes[i] ? !slice_starts_with(name, prefixes[i])
					: !code->is_executable_file)
				continue;

			struct binary *binary = space_code_at(space, code->start)->binary;

			if (binary)
				read_library(symbolizer, binary, out);
			if (out->functions.len)
				return binary;
		}
	}
	return NULL;
}

static int add_site(struct symbolizer *symbolizer, const struct lock_function *function,
		    bool is_musl, struct lock_calls *out, struct error *err)
{
	bool is_x86 = out->binary->machine == EM_X86_64;
	const char *name = functions[function->index].name;
	union lock_probe probe = { 0 };
	CLEANUP(probe_places_deinit) struct probe_places code = { 0 };
	uint32_t kept = REG_BIT(is_x86 ? X86_64_RDI : 0);

	probe.call = functions[function->index].call;
	/* musl's condition wait calls the mutex's own functions, and every reader calls tryrdlock.
	 */
	if (is_musl &&
	    (probe.call == CALL_CONDITION_WAIT || (strstr(name, "rdlock") && !strstr(name, "try"))))
		return 0;
	if (probe.call == CALL_CONDITION_WAIT)
		kept |= REG_BIT(is_x86 ? X86_64_RSI : 1);

	int rc = probe_places_find(symbolizer, out->binary, function->range, kept, &code, err);

	if (rc < 0)
		return error_prefix(err, rc, "cannot probe %s in %s", name, out->binary->path);
	probe.is_musl = is_musl;
	probe.is_stepped = !code.entry_is_emulated;
	probe.depth = code.entry_depth;
	VEC_PUSH(&out->sites, { .file_off = code_file_offset(out->binary, code.entry),
				.semaphore_off = 0,
				.cookie = probe.cookie });
	return 0;
}

int lock_calls_find(struct unwinder *unwinder, struct space *space, struct lock_calls *out,
		    struct error *err)
{
	struct symbolizer *symbolizer = unwinder_symbolizer(unwinder);
	struct library library = { 0 };
	int rc = 0;

	out->binary = find_library(symbolizer, space, &library);
	if (!out->binary)
		return error_set(
			err, ENOENT,
			"found no pthread_mutex_lock to probe: the program is static and stripped, or has no C library; --watch needs none");
	VEC_FOR_EACH (function, &library.functions)
		if (rc == 0)
			rc = add_site(symbolizer, function, library.is_musl, out, err);
	VEC_FREE(&library.functions);
	return rc;
}

/* In assembly, so that no compiler's option puts anything before these. */
#ifdef __x86_64__
#define STEPPED_INSTRUCTION "mov %rdi, %rax"
#else
#define STEPPED_INSTRUCTION "mov x0, x1"
#endif
__asm__(".pushsection .text\n.balign 16\n"
	"emulated_trial: nop\nret\n"
	"stepped_trial: " STEPPED_INSTRUCTION "\nret\n.popsection");
__attribute__((visibility("hidden"))) void emulated_trial(void);
__attribute__((visibility("hidden"))) void stepped_trial(void);

/* The fastest round is the one that nothing interrupted. */
static int64_t time_trial(bool is_stepped)
{
	int64_t fastest_ns = INT64_MAX;

	for (int round = 0; round < TRIAL_ROUNDS; round++) {
		int64_t start_ns = monotonic_ns();

		for (int i = 0; i < TRIAL_CALLS; i++)
			is_stepped ? stepped_trial() : emulated_trial();

		int64_t took_ns = monotonic_ns() - start_ns;

		fastest_ns = MIN(fastest_ns, took_ns);
	}
	return fastest_ns / TRIAL_CALLS;
}

void measure_traps(struct user_stacks *stacks, struct uprobes *probes,
		   const struct bpf_program *program, int64_t ns[2])
{
	const uintptr_t trials[] = { (uintptr_t)emulated_trial, (uintptr_t)stepped_trial };
	const struct region *code =
		space_code_at(&user_stacks_program(stacks, getpid())->sampled, trials[0]);
	struct uprobe_site sites[ARRAY_LEN(trials)];
	struct error ignored;

	if (!code || !code->binary)
		return;
	for (size_t i = 0; i < ARRAY_LEN(trials); i++)
		sites[i] = (struct uprobe_site){ .file_off = code_file_offset(
							 code->binary, trials[i] - code->bias) };
	if (uprobes_attach(probes, program, code->binary, getpid(), sites, ARRAY_LEN(sites),
			   &ignored) < 0)
		return;
	ns[0] = time_trial(false);
	ns[1] = time_trial(true);
}
