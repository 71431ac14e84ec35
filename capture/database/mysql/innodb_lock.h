/* Copies of InnoDB's lock objects, and its rules for which of them wait for which. */
#pragma once

#include "capture/database/mysql/server.h"

#define COPIED_BITMAP_SIZE 128
#define TRANSACTION_FRONT_WORDS 40 /* among which is the lock that it waits for */

/* A lock on a table, or on some rows of one page, in one mode. */
struct innodb_lock {
	uint64_t address;
	uint64_t transaction;	 /* 0 if the object is no lock */
	uint64_t previous, next; /* among that transaction's locks */
	uint32_t flags;
	bool is_waiting, is_on_table;
	uint64_t table, previous_on_table, next_on_table;
	uint64_t index, page;
	uint32_t bit_count;
	uint8_t bitmap[COPIED_BITMAP_SIZE]; /* the first rows, by their numbers in the page */
};

struct innodb_locks {
	const struct mysql_server *server;
	uint64_t subject_at, flags_at; /* in the server's objects */
	VEC(struct innodb_lock) list;
	struct map index_by_address;
};

/* False if the program does not tell their form. */
bool innodb_locks_init(struct innodb_locks *locks, const struct mysql_server *server);
/* Drops the copies. More may be read afterwards. */
void innodb_locks_deinit(struct innodb_locks *locks);
/* Copies those that are not yet known, in one batch. That moves the known ones. */
void innodb_locks_read(struct innodb_locks *locks, const uint64_t *addresses, size_t count);
/* The copy, which is made if need be. */
struct innodb_lock innodb_lock_at(struct innodb_locks *locks, uint64_t address);
/*
 * Which of a transaction's first words points to the lock that it waits for; 0 if none does. It
 * sets `has_unknown_form`, unless that is NULL, if what should be a lock does not look like one.
 */
size_t innodb_awaited_word(struct innodb_locks *locks, uint64_t transaction,
			   const uint64_t front[TRANSACTION_FRONT_WORDS], bool *has_unknown_form);

static inline bool is_pointer(uint64_t word)
{
	return word >= 0x10000 && word % 8 == 0 && word >> 56 == 0;
}

/* The one row that a waiting lock is for; false if it has not exactly one. */
bool innodb_lock_row(const struct innodb_locks *locks, const struct innodb_lock *lock,
		     uint32_t *row);
/* Whether a waiting lock, which is for that row or for a table, has to wait for the other. */
bool innodb_lock_must_wait(const struct innodb_locks *locks, const struct innodb_lock *waiting,
			   uint32_t row, const struct innodb_lock *other);
const char *innodb_lock_mode_name(const struct innodb_lock *lock);
/* "shop.orders", from a dict_table_t; 0 if that has no such name. */
string_id innodb_table_name(const struct mysql_server *server, uint64_t table);
