#include "capture/samplers.h"

#if WITH_BPF
#include "capture/bpf/sampling/sampling.h"
#endif

struct recorder_options with_all_samplers(struct recorder_options options)
{
#if WITH_BPF
	options.create_bpf_stream = bpf_stream_create;
#endif
	return options;
}
