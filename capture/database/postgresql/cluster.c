#include "capture/database/postgresql/cluster.h"

#include "base/map.h"

/* A PGPROC begins with two links, the list of free slots that it returns to, and its semaphore. */
#define PROC_FREE_LIST 16
#define PROC_SEMAPHORE 24
#define MAX_SEMAPHORE_SIZE 256
#define MAX_PID_OFFSET 96
#define MIN_PROC_SIZE 256
#define MAX_PROC_SIZE 2048
#define MAX_STATUS_SIZE 1024
#define MAX_STATEMENT_SIZE MIB
#define MAX_AUXILIARY_PROCS 64
#define MAX_BACKENDS 65536

static uint64_t number_at(const void *bytes, size_t offset, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, (const char *)bytes + offset, size);
	return value;
}

uint64_t backend_field(const struct cluster *cluster, const struct backend *backend, size_t offset,
		       size_t size)
{
	if (offset + size > cluster->proc_size)
		return 0;
	return number_at(cluster->procs.data, backend->addr - cluster->procs_addr + offset, size);
}

struct backend *cluster_backend_at(const struct cluster *cluster, uint64_t addr)
{
	uint64_t offset = addr - cluster->procs_addr, index = offset / cluster->proc_size;

	if (offset % cluster->proc_size || index >= cluster->backends.len)
		return NULL;
	return &cluster->backends.items[index];
}

/* The first two slots are both for clients, and have neighbouring semaphores. */
static size_t find_proc_size(const uint8_t *first)
{
	for (size_t size = MIN_PROC_SIZE; size <= MAX_PROC_SIZE; size += 8) {
		uint64_t step = number_at(first, size + PROC_SEMAPHORE, 8) -
				number_at(first, PROC_SEMAPHORE, 8);

		if (step && step <= MAX_SEMAPHORE_SIZE &&
		    number_at(first, size + PROC_FREE_LIST, 8) ==
			    number_at(first, PROC_FREE_LIST, 8))
			return size;
	}
	return 0;
}

/* The last such word: an earlier one is the owner of its latch. */
static size_t find_pid_offset(const uint8_t *proc, uint32_t pid)
{
	size_t found = 0, count = 0;

	for (size_t offset = PROC_SEMAPHORE + 8; offset < MAX_PID_OFFSET && count < 2; offset += 4)
		if (number_at(proc, offset, 4) == pid) {
			found = offset;
			count++;
		}
	return count == 2 ? found : 0;
}

static bool is_no_proc_number(uint64_t value)
{
	return value == INT32_MAX || value == UINT32_MAX;
}

/* It lies midway between the links of the two kinds of group commit, which are nearly always unset.
 */
static size_t find_wait_event_offset(const struct cluster *cluster)
{
	VEC_FOR_EACH (backend, &cluster->backends)
		for (size_t offset = MIN_PROC_SIZE; offset < cluster->proc_size; offset += 4)
			if (is_no_proc_number(backend_field(cluster, backend, offset - 8, 4)) &&
			    is_no_proc_number(backend_field(cluster, backend, offset + 8, 4)))
				return offset;
	return 0;
}

/* The slots of prepared transactions follow the others, and have no semaphore. */
static void list_backends(struct cluster *cluster, size_t most)
{
	size_t size = cluster->proc_size;
	char *procs = buf_reserve(&cluster->procs, most * size);
	size_t count =
		remote_read(&cluster->memory, cluster->procs_addr, procs, most * size) / size;
	uint64_t first = number_at(procs, PROC_SEMAPHORE, 8);
	uint64_t step = number_at(procs, size + PROC_SEMAPHORE, 8) - first;

	for (size_t i = 0;
	     i < count && number_at(procs, i * size + PROC_SEMAPHORE, 8) == first + i * step; i++) {
		VEC_PUSH(&cluster->backends, { .addr = cluster->procs_addr + i * size });
		buf_commit(&cluster->procs, size);
	}
}

static int find_procs(struct cluster *cluster, uint32_t own_pid, struct error *err)
{
	const struct remote *memory = &cluster->memory;
	uint64_t limit = (uint32_t)variable_in(cluster->program, memory, "MaxBackends");
	uint8_t bytes[2 * MAX_PROC_SIZE];

	cluster->procs_addr =
		remote_number(memory, variable_in(cluster->program, memory, "ProcGlobal"), 8);
	if (remote_read(memory, cluster->procs_addr, bytes, sizeof(bytes)) < sizeof(bytes))
		return error_set(err, EFAULT, "its shared memory cannot be read");
	cluster->proc_size = find_proc_size(bytes);
	remote_read(memory, variable_in(cluster->program, memory, "MyProc"), bytes, MAX_PID_OFFSET);
	cluster->pid_offset = find_pid_offset(bytes, own_pid);
	if (cluster->proc_size && cluster->pid_offset && limit <= MAX_BACKENDS) {
		list_backends(cluster, limit + MAX_AUXILIARY_PROCS);
		cluster->wait_event_offset = find_wait_event_offset(cluster);
	}
	if (!cluster->wait_event_offset)
		return error_set(err, ENOTSUP, "its table of processes is of an unknown shape");
	return 0;
}

static bool is_status_of(const void *pid, uint64_t addr, const uint64_t *words)
{
	struct backend_status status;

	memcpy(&status, words, POINTEE_LEN);
	return status.pid == *(const int32_t *)pid && status.type > 0 && status.type < 64 &&
	       status.process_start > UINT32_MAX && status.process_start < INT64_C(1) << 52;
}

static uint64_t own_status(const struct cluster *cluster, int32_t pid)
{
	const struct server_program *program = cluster->program;
	uint64_t variable = program_address_of(program, "MyBEEntry", NULL);

	if (!variable)
		variable = find_pointer_variable(program, &cluster->memory, is_status_of, &pid);
	return remote_number(&cluster->memory, variable, 8);
}

/* Neighbouring entries have neighbouring buffers for their statements. */
static bool is_status_at(const struct cluster *cluster, uint64_t known, int64_t distance)
{
	uint64_t field = known + offsetof(struct backend_status, statement);
	uint64_t text = remote_number(&cluster->memory, field, 8);

	return text && remote_number(&cluster->memory, field + distance * cluster->status_size,
				     8) == text + distance * cluster->statement_size;
}

/* How many entries lie in a direction, 1 or -1, from a known one. */
static size_t count_statuses(const struct cluster *cluster, uint64_t known, int64_t direction)
{
	int64_t count = 0;

	for (int64_t step = MAX_BACKENDS; step; step /= 2)
		if (count + step < (int64_t)cluster->backends.len &&
		    is_status_at(cluster, known, (count + step) * direction))
			count += step;
	return count;
}

static int find_statuses(struct cluster *cluster, int32_t own_pid, struct error *err)
{
	uint64_t own = own_status(cluster, own_pid);

	cluster->statement_size = (uint32_t)variable_in(cluster->program, &cluster->memory,
							"pgstat_track_activity_query_size");
	cluster->status_size = sizeof(struct backend_status);
	while (!is_status_at(cluster, own, 1) && !is_status_at(cluster, own, -1) &&
	       cluster->status_size <= MAX_STATUS_SIZE)
		cluster->status_size += 8;
	if (cluster->status_size > MAX_STATUS_SIZE || !cluster->statement_size ||
	    cluster->statement_size > MAX_STATEMENT_SIZE)
		return error_set(err, ENOTSUP, "its table of sessions is of an unknown shape");

	size_t before = count_statuses(cluster, own, -1);

	cluster->statuses_addr = own - before * cluster->status_size;
	cluster->status_count = before + 1 + count_statuses(cluster, own, 1);
	return 0;
}

static void reread_statuses(struct cluster *cluster, const struct map *index_by_pid)
{
	size_t size = cluster->status_size;
	AUTO_FREE char *bytes = must_alloc(cluster->status_count, size);

	remote_read(&cluster->memory, cluster->statuses_addr, bytes, cluster->status_count * size);
	for (size_t i = 0; i < cluster->status_count; i++) {
		struct backend_status status;

		memcpy(&status, bytes + i * size, sizeof(status));

		const uint64_t *index = map_find(index_by_pid, status.pid);

		if (!index)
			continue;
		cluster->backends.items[*index].has_status = true;
		cluster->backends.items[*index].status_index = i;
		cluster->backends.items[*index].status = status;
	}
}

void cluster_reread(struct cluster *cluster)
{
	CLEANUP(map_deinit) struct map index_by_pid = { 0 };

	remote_read(&cluster->memory, cluster->procs_addr, cluster->procs.data, cluster->procs.len);
	VEC_FOR_EACH (backend, &cluster->backends) {
		int32_t pid = (int32_t)backend_field(cluster, backend, cluster->pid_offset, 4);

		if (pid != backend->pid)
			*backend = (struct backend){ .addr = backend->addr, .pid = pid };
		backend->wait_event =
			backend_field(cluster, backend, cluster->wait_event_offset, 4);
		backend->has_status = false;
		/* Older servers leave the pid in a slot that is free, but not in its latch. */
		if (pid > 0 && find_pid_offset((const uint8_t *)cluster->procs.data +
						       (backend->addr - cluster->procs_addr),
					       pid))
			*map_slot(&index_by_pid, pid) = backend - cluster->backends.items;
		else
			*backend = (struct backend){ .addr = backend->addr };
	}
	reread_statuses(cluster, &index_by_pid);
}

int cluster_open(struct cluster *cluster, const struct server_program *program,
		 struct remote memory, struct error *err)
{
	int32_t pid = (int32_t)variable_in(program, &memory, "MyProcPid");
	int rc;

	*cluster = (struct cluster){ .program = program, .memory = memory };
	if ((rc = find_procs(cluster, pid, err)) < 0 || (rc = find_statuses(cluster, pid, err)) < 0)
		return rc;
	cluster_reread(cluster);
	return 0;
}

void cluster_deinit(struct cluster *cluster)
{
	buf_deinit(&cluster->procs);
	VEC_FREE(&cluster->backends);
}
