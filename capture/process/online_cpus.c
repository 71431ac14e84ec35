#include "capture/process/online_cpus.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buf.h"

void online_cpus_deinit(struct online_cpus *cpus)
{
	map_deinit(&cpus->seen);
}

static bool is_new(struct online_cpus *cpus, uint64_t cpu)
{
	size_t before = cpus->seen.len;

	map_slot(&cpus->seen, cpu);
	return cpus->seen.len > before;
}

/*
 * The kernel accepts a thread's event on an offline CPU, and many virtual machines have 128
 * possible ones. A container may show a made-up list, so the CPUs that we may use count too.
 */
int online_cpus_take_new(struct online_cpus *cpus, int (*take)(void *context, int cpu),
			 void *context)
{
	CLEANUP(buf_deinit) struct buf online = { 0 };
	uint64_t first, last;
	cpu_set_t ours;
	int rc = 0;

	if (!cpus->possible_count)
		cpus->possible_count = MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
	if (cpus->seen.len == cpus->possible_count)
		return 0;
	if (buf_read_file(&online, AT_FDCWD, "/sys/devices/system/cpu/online", 64 * KIB) < 0 &&
	    !cpus->seen.len)
		buf_format(&online, "0-%zu", cpus->possible_count - 1);
	for (struct slice list = buf_slice(&online); slice_take_decimal(&list, &first);
	     slice_take(&list, ",")) {
		if (!slice_take(&list, "-") || !slice_take_decimal(&list, &last))
			last = first;
		for (; rc == 0 && first <= last; first++)
			rc = is_new(cpus, first) ? take(context, (int)first) : 0;
	}
	if (sched_getaffinity(0, sizeof(ours), &ours) == 0)
		for (int cpu = 0; rc == 0 && cpu < CPU_SETSIZE; cpu++)
			rc = CPU_ISSET(cpu, &ours) && is_new(cpus, cpu) ? take(context, cpu) : 0;
	return rc;
}
