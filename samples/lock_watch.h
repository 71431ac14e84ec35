/*
 * What `locks --watch` and `locks --hold` store.
 *
 * A wait's `peer` is the thread that ended it by a release or, at EVENT_OPEN_END, the owner. An
 * event with a `count` stands for waits or holds that were only added up; their lengths are within
 * a factor of two, and `value`, unless it is 0, is that of the longest. It has no stack if none of
 * its lock's was taken.
 */
#pragma once

/* The names of the counter that ends a run. Its value is how long that was. Never reworded. */
#define WAITS_WATCHED_MS "ms of watching lock waits"
#define HOLDS_WATCHED_MS "ms of watching lock holds"

/* The category of what is left when there are too many locks to tell apart. Its `id` is 0. */
#define LOCK_KIND_OTHERS "other locks"
