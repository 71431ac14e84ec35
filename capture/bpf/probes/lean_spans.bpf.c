/*
 * spans.bpf.c without stacks, children, pid namespaces and Go before 1.17. It reads no structure of
 * the kernel's, so loading it does not begin by parsing megabytes of BTF.
 */
#define LEAN
#include "capture/bpf/probes/spans.bpf.c" /* NOLINT(bugprone-suspicious-include) */
