#include "capture/samplers.h"

#include "capture/database/mysql/row_wait_events.h"
#include "capture/inspectors.h"

#if WITH_BPF
#include "capture/bpf/sampling/sampling.h"
#include "capture/bpf/tasks/task_iterator.h"
#endif

struct recorder_options with_all_samplers(struct recorder_options options)
{
	options.server_kinds = server_kinds;
	options.create_wait_inspector = row_wait_events_inspector_create;
#if WITH_BPF
	options.create_bpf_stream = bpf_stream_create;
	options.create_scanner = task_iterator_create;
#endif
	return options;
}
