#include "capture/database/mysql/innodb_lock.h"

#include <strings.h>
#include <unistr.h>

enum {
	MODE_INTENTION_SHARED,
	MODE_INTENTION_EXCLUSIVE,
	MODE_SHARED,
	MODE_EXCLUSIVE,
	MODE_AUTO_INCREMENT,
	MODE_COUNT
};

enum {
	FLAG_MODE = 7,
	FLAG_TABLE = 8 | 16, /* MariaDB has moved it */
	FLAG_ROW = 32,
	FLAG_WAITING = 256,
	FLAG_GAP = 512,
	FLAG_NO_GAP = 1024,
	FLAG_INSERT = 2048,
	FLAG_SPATIAL = 8192 | 16384,
	KNOWN_FLAGS = FLAG_MODE | FLAG_TABLE | FLAG_ROW | FLAG_WAITING | FLAG_GAP | FLAG_NO_GAP |
		      FLAG_INSERT | FLAG_SPATIAL,
};

#define END_OF_PAGE_ROW 1 /* the supremum, which stands for the gap after the last row */
#define MAX_ROWS_IN_PAGE 16384
#define MAX_LOCK_SIZE 128
#define LINK_WORDS 2  /* MariaDB's transactions begin with the addresses of their neighbours */
#define TABLE_WORDS 8 /* of a dict_table_t, among which is the address of its name */

/* What all of InnoDB's locks begin with. */
struct lock_head {
	uint64_t transaction, previous, next, index;
};

/* MariaDB's code is not exported. Its locks have two times before their subject. */
enum { MARIADB_SUBJECT_AT = 56, MARIADB_FLAGS_AT = 80 };

/* The function that names a lock's table loads the table of a table lock from its subject. */
static uint64_t mysql_subject_offset(const struct server_program *program)
{
	DATA_FLOW_TRACE(trace, program_function(program, "_Z19lock_get_table_namePK9ib_lock_t"),
			NULL);

	for (const struct finding *found; (found = data_flow_next(&trace));)
		if (found->kind == FOUND_LOAD && found->field.base == BASE_ARGUMENT &&
		    found->field.loads == 1 && found->field.size == 8 &&
		    found->field.offsets[0] >= sizeof(struct lock_head))
			return found->field.offsets[0];
	return 0;
}

bool innodb_locks_init(struct innodb_locks *locks, const struct mysql_server *server)
{
	*locks = (struct innodb_locks){ .server = server,
					.subject_at = MARIADB_SUBJECT_AT,
					.flags_at = MARIADB_FLAGS_AT };
	if (!server->is_mariadb) {
		locks->subject_at = mysql_subject_offset(&server->program);
		locks->flags_at = place_field_offset(first_field_loaded_by(
			program_function(&server->program, "_Z13lock_get_typePK9ib_lock_t"), 4));
	}
	return locks->subject_at && locks->subject_at < MAX_LOCK_SIZE &&
	       locks->subject_at + 24 <= locks->flags_at && locks->flags_at <= MAX_LOCK_SIZE - 8;
}

void innodb_locks_deinit(struct innodb_locks *locks)
{
	VEC_FREE(&locks->list);
	map_deinit(&locks->index_by_address);
}

/* The bitmap follows the object, whose last member is its flags. */
static uint64_t bitmap_offset(const struct innodb_locks *locks)
{
	return locks->flags_at + 8;
}

static void parse(const struct innodb_locks *locks, const uint8_t *bytes, struct innodb_lock *lock)
{
	struct lock_head head;
	uint64_t subject[3];

	memcpy(&head, bytes, sizeof(head));
	memcpy(subject, bytes + locks->subject_at, sizeof(subject));
	memcpy(&lock->flags, bytes + locks->flags_at, sizeof(lock->flags));
	if (lock->flags & ~KNOWN_FLAGS || (lock->flags & FLAG_MODE) >= MODE_COUNT)
		return;
	lock->is_on_table = lock->flags & FLAG_TABLE;
	if (lock->is_on_table) {
		lock->table = subject[0];
		lock->previous_on_table = subject[1];
		lock->next_on_table = subject[2];
	} else {
		lock->index = head.index;
		lock->page = subject[0];
		lock->bit_count = (uint32_t)subject[1];
		memcpy(lock->bitmap, bytes + bitmap_offset(locks), COPIED_BITMAP_SIZE);
		if (!lock->bit_count || lock->bit_count % 8 || lock->bit_count > MAX_ROWS_IN_PAGE)
			return;
	}
	lock->transaction = head.transaction;
	lock->previous = head.previous;
	lock->next = head.next;
	lock->is_waiting = lock->flags & FLAG_WAITING;
}

void innodb_locks_read(struct innodb_locks *locks, const uint64_t *addresses, size_t count)
{
	size_t first = locks->list.len, len = bitmap_offset(locks) + COPIED_BITMAP_SIZE;
	struct addresses unknown = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (map_find(&locks->index_by_address, addresses[i]))
			continue;
		*map_slot(&locks->index_by_address, addresses[i]) = locks->list.len;
		VEC_PUSH(&locks->list, { .address = addresses[i] });
		VEC_PUSH(&unknown.list, addresses[i]);
	}
	if (!unknown.list.len)
		return;

	uint8_t *bytes = server_read_each(locks->server, unknown.list.items, unknown.list.len, len);

	for (size_t i = 0; i < unknown.list.len; i++)
		parse(locks, bytes + i * len, &locks->list.items[first + i]);
	free(bytes);
	VEC_FREE(&unknown.list);
}

struct innodb_lock innodb_lock_at(struct innodb_locks *locks, uint64_t address)
{
	innodb_locks_read(locks, &address, 1);
	return locks->list.items[*map_find(&locks->index_by_address, address)];
}

/* Several words may point to the waiting lock, and the first is the one that is meant for it. */
size_t innodb_awaited_word(struct innodb_locks *locks, uint64_t transaction,
			   const uint64_t front[TRANSACTION_FRONT_WORDS], bool *has_unknown_form)
{
	uint64_t pointers[TRANSACTION_FRONT_WORDS];

	for (size_t i = 0; i < ARRAY_LEN(pointers); i++)
		pointers[i] = is_pointer(front[i]) ? front[i] : 0;

	AUTO_FREE uint64_t *owners =
		server_read_each(locks->server, pointers, ARRAY_LEN(pointers), sizeof(*owners));

	for (size_t i = LINK_WORDS; i < ARRAY_LEN(pointers) - 1; i++) {
		if (owners[i] != transaction)
			continue;

		struct innodb_lock lock = innodb_lock_at(locks, front[i]);

		if (lock.transaction == transaction && lock.is_waiting)
			return i;
		/* Nothing else of MariaDB's begins with a transaction. */
		if (has_unknown_form && !lock.transaction && locks->server->is_mariadb)
			*has_unknown_form = true;
	}
	return 0;
}

bool innodb_lock_row(const struct innodb_locks *locks, const struct innodb_lock *lock,
		     uint32_t *row)
{
	uint8_t bitmap[MAX_ROWS_IN_PAGE / 8];
	size_t len = lock->bit_count / 8, rows = 0;

	memcpy(bitmap, lock->bitmap, COPIED_BITMAP_SIZE);
	if (len > COPIED_BITMAP_SIZE)
		remote_read(&locks->server->remote, lock->address + bitmap_offset(locks), bitmap,
			    len);
	for (size_t i = 0; i < len; i++) {
		if (!bitmap[i])
			continue;
		rows += __builtin_popcount(bitmap[i]);
		*row = 8 * i + __builtin_ctz(bitmap[i]);
	}
	return rows == 1;
}

static bool covers_row(const struct innodb_locks *locks, const struct innodb_lock *lock,
		       uint32_t row)
{
	if (row >= lock->bit_count)
		return false;

	uint64_t byte = row / 8 < COPIED_BITMAP_SIZE
				? lock->bitmap[row / 8]
				: remote_number(&locks->server->remote,
						lock->address + bitmap_offset(locks) + row / 8, 1);

	return byte >> row % 8 & 1;
}

static bool modes_conflict(const struct innodb_lock *one, const struct innodb_lock *other)
{
	static const uint8_t excluded[MODE_COUNT] = {
		[MODE_INTENTION_SHARED] = 1 << MODE_EXCLUSIVE,
		[MODE_INTENTION_EXCLUSIVE] = 1 << MODE_SHARED | 1 << MODE_EXCLUSIVE,
		[MODE_SHARED] = 1 << MODE_INTENTION_EXCLUSIVE | 1 << MODE_EXCLUSIVE |
				1 << MODE_AUTO_INCREMENT,
		[MODE_EXCLUSIVE] = (1 << MODE_COUNT) - 1,
		[MODE_AUTO_INCREMENT] =
			1 << MODE_SHARED | 1 << MODE_EXCLUSIVE | 1 << MODE_AUTO_INCREMENT,
	};

	return excluded[one->flags & FLAG_MODE] >> (other->flags & FLAG_MODE) & 1;
}

bool innodb_lock_must_wait(const struct innodb_locks *locks, const struct innodb_lock *waiting,
			   uint32_t row, const struct innodb_lock *other)
{
	if (!other->transaction || other->transaction == waiting->transaction ||
	    other->is_on_table != waiting->is_on_table || !modes_conflict(waiting, other))
		return false;
	if (waiting->is_on_table)
		return other->table == waiting->table;
	if (other->page != waiting->page || (waiting->flags | other->flags) & FLAG_SPATIAL ||
	    other->flags & FLAG_INSERT)
		return false;
	/* A lock on a gap stops only inserts, and only such a lock stops them. */
	if (waiting->flags & FLAG_INSERT)
		return !(other->flags & FLAG_NO_GAP) && covers_row(locks, other, row);
	return row != END_OF_PAGE_ROW && !((waiting->flags | other->flags) & FLAG_GAP) &&
	       covers_row(locks, other, row);
}

const char *innodb_lock_mode_name(const struct innodb_lock *lock)
{
	static const char *const names[MODE_COUNT] = { "intention shared", "intention exclusive",
						       "shared", "exclusive", "auto-increment" };

	if (lock->flags & FLAG_INSERT)
		return "insert intention";
	return lock->flags & FLAG_GAP ? "gap" : names[lock->flags & FLAG_MODE];
}

/*
 * InnoDB spells a name as that of its file: "my@002dshop/orders#P#p1". Most characters are an @ and
 * four hex digits. Some letters are an @ and two characters of a code, and those stay as they are.
 */
static string_id spell_as_sql(const struct mysql_server *server, const char *name)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };

	while (*name) {
		size_t len = *name == '@' ? strnlen(name, 3) : 1;

		if (*name == '@' && strspn(name + 1, "0123456789abcdef") >= 4) {
			char digits[5] = { 0 };
			uint8_t bytes[4];
			ucs4_t code = strtoul(memcpy(digits, name + 1, 4), NULL, 16);
			int size = code < ' ' ? 0 : u8_uctomb(bytes, code, sizeof(bytes));

			buf_add_slice(&text, size > 0 ? (struct slice){ (char *)bytes, size }
						      : (struct slice){ name, 5 });
			len = 5;
		} else if (strncasecmp(name, "#p#", 3) == 0) {
			buf_add_text(&text, ", partition ");
			len = 3;
		} else if (strncasecmp(name, "#sp#", 4) == 0) {
			buf_add_text(&text, ", subpartition ");
			len = 4;
		} else {
			buf_add_slice(&text, (struct slice){ name, len });
		}
		name += len;
	}
	return server_name_in(server, buf_text(&text), text.len + 1);
}

string_id innodb_table_name(const struct mysql_server *server, uint64_t table)
{
	uint64_t words[TABLE_WORDS];
	char name[700];

	remote_read(&server->remote, table, words, sizeof(words));
	for (size_t i = 0; i < TABLE_WORDS; i++) {
		remote_read(&server->remote, words[i], name, words[i] ? sizeof(name) : 1);

		char *slash = memchr(name, '/', strnlen(name, sizeof(name)));

		if (!slash || slash == name)
			continue;
		*slash = '.';

		/* An address can look like a short text, but it has zeroes or other bytes in it. */
		size_t len = 0;

		while (len < sizeof(name) - 1 && name[len] > ' ')
			len++;
		if (!name[len] && name + len > slash + 1)
			return spell_as_sql(server, name);
	}
	return 0;
}
