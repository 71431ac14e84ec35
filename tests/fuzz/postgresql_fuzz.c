/*
 * The readers of PostgreSQL's memory, on a small cluster that the input damages. This program
 * plays the server: it exports the same variables, and `shared` is its shared memory.
 */
#include <fcntl.h>

#include "capture/database/postgresql/facts.h"
#include "tests/fuzz/fuzz.h"

#define BACKENDS 4
#define TEXT_SIZE 32
#define NO_PROC INT32_MAX

struct proc {
	void *previous, *next, *free_list;
	uint64_t semaphore;
	int32_t latch_owner, pid;
	uint32_t lwlock_link[2];
	void *lock, *share;
	uint64_t mode, padding[24];
	uint32_t group_next, group_xid, wait_event, is_member, clog_next, rest;
};

static struct {
	struct proc *all_procs;
	struct proc procs[BACKENDS];
	struct backend_status statuses[BACKENDS];
	char texts[BACKENDS][TEXT_SIZE];
	struct {
		struct lock_tag tag;
		uint64_t masks;
		void *last_share, *first_share, *last_waiter, *first_waiter;
	} lock;
	struct {
		void *lock, *proc, *leader;
		uint64_t held_modes;
		void *previous, *next;
	} shares[BACKENDS];
	char rest[4096];
} shared;

/* The sanitizer would add its padding to the sizes of these symbols. */
#ifdef __clang__
#define EXACT __attribute__((no_sanitize("address")))
#else
#define EXACT
#endif

EXACT void *ProcGlobal = &shared, *MyProc = shared.procs, *MyBEEntry = shared.statuses;
EXACT int32_t MyProcPid = 100, MaxBackends = BACKENDS, pgstat_track_activity_query_size = TEXT_SIZE;

/* The first holds a lock for which the others wait. */
static void build_cluster(void)
{
	memset(&shared, 0, sizeof(shared));
	shared.all_procs = shared.procs;
	shared.lock.tag.method = 1;
	shared.lock.first_share = &shared.shares[0].previous;
	shared.lock.first_waiter = &shared.procs[1];
	for (int i = 0; i < BACKENDS; i++) {
		bool is_last = i == BACKENDS - 1;

		shared.procs[i] = (struct proc){ .semaphore = 64 + 64 * i,
						 .latch_owner = 100 + i,
						 .pid = 100 + i,
						 .group_next = NO_PROC,
						 .clog_next = NO_PROC };
		shared.statuses[i] = (struct backend_status){
			.pid = 100 + i, .database = 1, .statement = (uint64_t)shared.texts[i]
		};
		memcpy(shared.texts[i], "SELECT 'secret'", sizeof("SELECT 'secret'"));
		shared.shares[i].lock = &shared.lock;
		shared.shares[i].proc = shared.shares[i].leader = &shared.procs[i];
		shared.shares[i].held_modes = i ? 0 : 1 << 8;
		shared.shares[i].previous =
			i ? &shared.shares[i - 1].previous : &shared.lock.last_share;
		shared.shares[i].next =
			is_last ? &shared.lock.last_share : &shared.shares[i + 1].previous;
		if (!i)
			continue;
		shared.procs[i].next =
			is_last ? (void *)&shared.lock.last_waiter : &shared.procs[i + 1];
		shared.procs[i].lock = &shared.lock;
		shared.procs[i].share = &shared.shares[i];
		shared.procs[i].mode = 8;
	}
}

/* Each eight bytes of input name a word and its new value: a number, or a pointer into `shared`. */
static void damage(const uint8_t *data, size_t size)
{
	for (; size >= 8; data += 8, size -= 8) {
		size_t offset =
			(data[0] | data[1] << 8) * 4 % (sizeof(shared) - sizeof(shared.rest));
		uint64_t value = 0;

		memcpy(&value, data + 4, 4);
		if (data[2] & 1)
			value = (uint64_t)&shared + value * 8 % sizeof(shared);
		memcpy((char *)&shared + offset, &value, data[2] & 1 ? 8 : 4);
	}
}

static size_t read_own(struct space *space, uint64_t addr, void *bytes, size_t len)
{
	const struct slice readable[] = {
#define BYTES_OF(variable) { .ptr = (const char *)&(variable), .len = sizeof(variable) }
		BYTES_OF(shared),
		BYTES_OF(ProcGlobal),
		BYTES_OF(MyProc),
		BYTES_OF(MyBEEntry),
		BYTES_OF(MyProcPid),
		BYTES_OF(MaxBackends),
		BYTES_OF(pgstat_track_activity_query_size),
	};

	for (size_t i = 0; i < ARRAY_LEN(readable); i++) {
		uint64_t offset = addr - (uint64_t)readable[i].ptr;

		if (offset < readable[i].len) {
			len = MIN(len, readable[i].len - offset);
			memcpy(bytes, readable[i].ptr + offset, len);
			return len;
		}
	}
	return 0;
}

static const struct server_program *own_program(void)
{
	static struct server_program program;
	struct binary *binary;
	struct error err;

	if (program.binary)
		return &program;
	FUZZ_CHECK(binary_open_fd(open("/proc/self/exe", O_RDONLY), "fuzzer", -1, &binary, &err) ==
		   0);
	program.binary = binary;
	exports_init(&program.exports, binary);
	program.bias = (uint64_t)&MyProc - program_address_of(&program, "MyProc", NULL);
	return &program;
}

static void ignore_sample(struct sink *sink, const struct sample *sample)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(cluster_facts_deinit) struct cluster_facts facts = { .is_core = true };
	CLEANUP(profile_deinit) struct profile profile;
	struct space space = { .read = read_own };
	struct sink sink = { .add = ignore_sample };
	struct error err;

	profile_init(&profile);
	build_cluster();
	damage(data, size);
	if (cluster_open(&facts.cluster, own_program(), (struct remote){ .space = &space }, &err) ==
	    0) {
		facts.sessions = (struct session_reader){ .cluster = &facts.cluster,
							  .profile = &profile,
							  .mode = QUERIES_MASKED };
		cluster_facts_read(&facts);
		cluster_facts_emit(&facts, &(struct map){ 0 },
				   &(struct fact_sink){ .profile = &profile, .sink = &sink });
	}
	FUZZ_CHECK(size >= 8 || facts.lock_waits.waits.len == BACKENDS - 1);
	VEC_FOR_EACH (wait, &facts.lock_waits.waits)
		for (size_t i = 0; i < wait->blocker_count; i++)
			FUZZ_CHECK(facts.lock_waits.blockers.items[wait->first_blocker + i].proc !=
				   wait->leader_proc);
	return 0;
}
