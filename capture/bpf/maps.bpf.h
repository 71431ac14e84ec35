/* Declares BPF maps, and changes them in ways that every supported kernel accepts. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define MAP(name, kind, key_type, value_type, count, flags)                                        \
	struct {                                                                                   \
		__uint(type, kind);                                                                \
		__uint(key_size, sizeof(key_type));                                                \
		__uint(value_size, sizeof(value_type));                                            \
		__uint(max_entries, count);                                                        \
		__uint(map_flags, flags);                                                          \
	} name SEC(".maps") /* NOLINT(bugprone-macro-parentheses) */
#define HASH_MAP(name, key_type, value_type, count)                                                \
	MAP(name, BPF_MAP_TYPE_HASH, key_type, value_type, count, 0)

/*
 * These return 0 or a negative errno. Before Linux 6.4 the helpers do not extend the sign of their
 * result, and before 6.2 a key must lie on the stack or in a map, not behind the pointer argument
 * of a global function.
 */
static __always_inline int map_put(void *map, const void *key, const void *value, __u64 flags)
{
	return (int)bpf_map_update_elem(map, key, value, flags);
}

static __always_inline int map_remove(void *map, const void *key)
{
	return (int)bpf_map_delete_elem(map, key);
}

#pragma GCC poison bpf_map_update_elem bpf_map_delete_elem
