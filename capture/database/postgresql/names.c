#include "capture/database/postgresql/names.h"

#include <inttypes.h>

#define NAME_SIZE 64
#define MAX_CACHES_SEARCHED 4

/* Of dynahash.c: the words of an HTAB, and the size of its segments of buckets. */
enum { HASH_DIRECTORY = 1, HASH_NAME = 7 };
#define RELATION_CACHE_NAME "Relcache by OID"
#define BUCKETS_IN_SEGMENT 256
#define MAX_SEGMENTS 256
#define MAX_CACHE_ENTRIES_READ 4096
#define RELATION_WORDS 16

#define GID_SIZE 200

/* The HTAB, whose name lies right behind it, begins with pointers to its header and directory. */
static bool is_relation_cache(const void *memory, uint64_t addr, const uint64_t *words)
{
	char name[sizeof(RELATION_CACHE_NAME)];

	return words[HASH_NAME] - addr < KIB &&
	       remote_read(memory, words[HASH_NAME], name, sizeof(name)) == sizeof(name) &&
	       memcmp(name, RELATION_CACHE_NAME, sizeof(name)) == 0;
}

/* A relation points at its row of pg_class, which begins with its oid and its name. */
static string_id relation_name(struct profile *profile, const struct remote *memory,
			       uint64_t relation, uint32_t oid)
{
	uint64_t words[RELATION_WORDS];

	remote_read(memory, relation, words, sizeof(words));
	for (size_t i = 2; i < RELATION_WORDS; i++)
		if ((uint32_t)words[i] == oid && remote_number(memory, words[i - 2], 4) == oid)
			return text_at(profile, memory, words[i - 2] + 4);
	return 0;
}

/* All buckets are searched, so that nothing depends on the server's hash function. */
static string_id search_relation_cache(struct profile *profile, const struct remote *memory,
				       uint64_t table, uint32_t oid)
{
	uint64_t directory = remote_number(memory, table + 8 * HASH_DIRECTORY, 8), segment;
	size_t reads_left = MAX_CACHE_ENTRIES_READ;

	for (size_t i = 0;
	     i < MAX_SEGMENTS && (segment = remote_number(memory, directory + 8 * i, 8)); i++) {
		uint64_t buckets[BUCKETS_IN_SEGMENT];
		struct {
			uint64_t next, hash, oid, relation;
		} entry;

		remote_read(memory, segment, buckets, sizeof(buckets));
		for (size_t k = 0; k < BUCKETS_IN_SEGMENT; k++)
			for (entry.next = buckets[k]; entry.next && reads_left; reads_left--) {
				remote_read(memory, entry.next, &entry, sizeof(entry));
				if ((uint32_t)entry.oid == oid)
					return relation_name(profile, memory, entry.relation, oid);
			}
	}
	return 0;
}

/* An oid means something only within its database; that of a shared table is 0. */
static string_id relation_known_to(struct cluster_names *names, const struct backend *backend,
				   uint32_t database, uint32_t oid)
{
	if (!backend || !backend->host_pid || (database && backend->status.database != database))
		return 0;
	if (!names->sought_relation_cache)
		names->relation_cache =
			find_pointer_variable(names->cluster->program, &backend->memory,
					      is_relation_cache, &backend->memory);
	names->sought_relation_cache = true;
	return search_relation_cache(names->profile, &backend->memory,
				     remote_number(&backend->memory, names->relation_cache, 8),
				     oid);
}

static void add_relation(struct cluster_names *names, const struct lock_waits *waits,
			 const struct lock_wait *wait, struct buf *out)
{
	uint32_t database = wait->tag.fields[0], oid = wait->tag.fields[1];
	string_id name = 0;
	size_t searched = 0;

	/* One that only waits may never have opened the table, but a holder has. */
	VEC_FOR_EACH (each, &waits->waits)
		for (size_t i = 0; each->lock == wait->lock && i < each->blocker_count; i++) {
			const struct lock_blocker *by =
				&waits->blockers.items[each->first_blocker + i];

			if (!name && !by->is_queued && searched++ < MAX_CACHES_SEARCHED)
				name = relation_known_to(
					names, cluster_backend_at(names->cluster, by->proc),
					database, oid);
		}
	if (!name)
		name = relation_known_to(names, wait->waiter, database, oid);
	if (name)
		buf_add_slice(out, profile_string(names->profile, name));
	else
		buf_format(out, "relation %" PRIu32 " of database %" PRIu32, oid, database);
}

/* As pg_locks has it. */
static const char *type_name(const struct cluster *cluster, uint8_t type)
{
	const struct server_program *program = cluster->program;
	uint64_t size, table = program_address_of(program, "LockTagTypeNames", &size);
	uint64_t addr = type < size / 8 ? remote_number(&cluster->memory, table + 8 * type, 8) : 0;
	struct slice name = binary_bytes_at(program->binary, addr - program->bias);

	return name.len && memchr(name.ptr, '\0', MIN(name.len, NAME_SIZE)) ? name.ptr : "";
}

struct lock_name name_lock(struct cluster_names *names, const struct lock_waits *waits,
			   const struct lock_wait *wait)
{
	CLEANUP(buf_deinit) struct buf object = { 0 };
	struct slice type = slice_of(type_name(names->cluster, wait->tag.type));
	const uint32_t *fields = wait->tag.fields;
	const char *kind = "lock", *phrase = "";

	if (slice_is(type, "relation") || slice_is(type, "extend")) {
		kind = slice_is(type, "relation") ? "table lock" : "extension lock";
		add_relation(names, waits, wait, &object);
	} else if (slice_is(type, "tuple")) {
		kind = "row lock";
		buf_format(&object, "row (%" PRIu32 ",%u) of ", fields[2], wait->tag.short_field);
		add_relation(names, waits, wait, &object);
	} else if (slice_is(type, "transactionid")) {
		kind = "transaction lock";
		phrase = "has changed or locked rows in a transaction that has not ended";
		buf_format(&object, "transaction %" PRIu32, fields[0]);
	} else if (slice_is(type, "virtualxid")) {
		kind = "transaction lock";
		phrase = "is in a transaction whose end is waited for";
		buf_format(&object, "virtual transaction %" PRId32 "/%" PRIu32, (int32_t)fields[0],
			   fields[1]);
	} else if (slice_is(type, "advisory") && !names->shows_literals) {
		kind = "advisory lock";
		buf_add_text(&object, "key ?");
	} else if (slice_is(type, "advisory") && wait->tag.short_field == 1) {
		kind = "advisory lock";
		buf_format(&object, "key %" PRId64,
			   (int64_t)((uint64_t)fields[1] << 32 | fields[2]));
	} else if (slice_is(type, "advisory")) {
		kind = "advisory lock";
		buf_format(&object, "key (%" PRId32 ", %" PRId32 ")", (int32_t)fields[1],
			   (int32_t)fields[2]);
	} else {
		buf_format(&object, "%s (%" PRIu32 ", %" PRIu32 ", %" PRIu32 ", %u)",
			   type.len ? type.ptr : "object", fields[0], fields[1], fields[2],
			   wait->tag.short_field);
	}
	return (struct lock_name){ .kind = profile_add_text(names->profile, kind),
				   .object = profile_add_text(names->profile, buf_text(&object)),
				   .holder_phrase = profile_add_text(names->profile, phrase) };
}

/* GlobalTransactionData, whose size proves that it has this shape. */
struct prepared {
	uint64_t next;
	uint32_t proc_number;
	uint64_t prepared_at, start_lsn, end_lsn;
	uint32_t xid, owner, locker;
	uint8_t is_valid, is_on_disk, is_in_redo;
	char gid[GID_SIZE];
};

/* The table is a free list, a count and an array of pointers to the entries, which follow it. */
static bool is_prepared_table(const void *context, uint64_t addr, const uint64_t *words)
{
	const struct cluster *cluster = context;
	uint64_t most =
		(uint32_t)variable_in(cluster->program, &cluster->memory, "max_prepared_xacts");
	uint64_t first = addr + 16 + 8 * most, offset = words[2] - first;
	uint64_t index = offset / sizeof(struct prepared);

	return (uint32_t)words[1] && (uint32_t)words[1] <= most &&
	       offset % sizeof(struct prepared) == 0 && index < most &&
	       remote_number(&cluster->memory, words[2] + offsetof(struct prepared, proc_number),
			     4) == cluster->backends.len + index;
}

string_id name_prepared_transaction(struct cluster_names *names, uint64_t proc)
{
	const struct cluster *cluster = names->cluster;
	const struct remote *memory = &cluster->memory;
	CLEANUP(buf_deinit) struct buf literal = { 0 };
	struct prepared entry;

	if (!names->sought_prepared_table)
		names->prepared_table =
			find_pointer_variable(cluster->program, memory, is_prepared_table, cluster);
	names->sought_prepared_table = true;

	uint64_t most = (uint32_t)variable_in(cluster->program, memory, "max_prepared_xacts");
	uint64_t number = (proc - cluster->procs_addr) / cluster->proc_size;
	uint64_t table = remote_number(memory, names->prepared_table, 8);

	remote_read(memory,
		    table + 16 + 8 * most + (number - cluster->backends.len) * sizeof(entry),
		    &entry, sizeof(entry));
	if (!table || entry.proc_number != number || entry.is_valid != 1 ||
	    !memchr(entry.gid, '\0', sizeof(entry.gid)))
		return 0;
	/* Only an escape string means the same under every setting. */
	buf_add_text(&literal, strchr(entry.gid, '\\') ? "E'" : "'");
	for (const char *c = entry.gid; *c; c++) {
		if (*c == '\'' || *c == '\\')
			buf_add_char(&literal, *c);
		buf_add_char(&literal, *c);
	}
	buf_add_char(&literal, '\'');
	return profile_add_string(names->profile, buf_slice(&literal));
}
