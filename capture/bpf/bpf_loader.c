#include "capture/bpf/bpf_loader.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* libbpf's own words, the verifier's among them, are for whoever works on the programs. */
static __attribute__((format(printf, 2, 0))) int print_if_asked(enum libbpf_print_level level,
								const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && getenv("STACKPMP_BPF_LOG") ? vfprintf(stderr, format, args)
								   : 0;
}

int bpf_loader_explain(int code, const char *what, struct error *err)
{
	if (code == EPERM || (code == EACCES && geteuid() != 0))
		return error_set(
			err, EPERM,
			"cannot %s: it needs root, or CAP_BPF and CAP_PERFMON, and a kernel that is not locked down",
			what);
	if (code == ENOSYS)
		return error_set(err, ENOSYS, "cannot %s: this kernel, or its sandbox, has no BPF",
				 what);
	return error_set(err, code, "cannot %s: %s; STACKPMP_BPF_LOG=1 shows more", what,
			 strerror(code));
}

int bpf_loader_open(struct slice image, struct bpf_object **out, struct error *err)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "stackpmp");

	libbpf_set_print(print_if_asked);
	*out = bpf_object__open_mem(image.ptr, image.len, &options);
	return *out ? 0 : bpf_loader_explain(errno, "open the BPF programs", err);
}

int bpf_loader_load(struct bpf_object *object, struct error *err)
{
	int rc = bpf_object__load(object);

	if (rc == 0)
		return 0;
	if (rc != -EPERM && rc != -ENOSYS && access(KERNEL_BTF, R_OK) < 0)
		return error_set(err, ENOTSUP,
				 "cannot load the BPF programs: this kernel has no BTF (" KERNEL_BTF
				 ")");
	return bpf_loader_explain(-rc, "load the BPF programs", err);
}
