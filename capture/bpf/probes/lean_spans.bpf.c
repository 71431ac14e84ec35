/*
 * The same without stacks, children and pid namespaces. It reads no structure of the kernel's, so
 * loading it does not begin by parsing megabytes of BTF.
 */
#define LEAN
#include "capture/bpf/probes/spans.bpf.c" /* NOLINT(bugprone-suspicious-include) */
