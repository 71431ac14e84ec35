#include "capture/bpf/bpf_loader.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "capture/bpf/kernel_btf.h"

#define LARGEST_FIXED_MAP (32 * MIB)
#define LOADING "load the BPF programs"

/* libbpf's own words, the verifier's among them, are for whoever works on the programs. */
static __attribute__((format(printf, 2, 0))) int print_if_asked(enum libbpf_print_level level,
								const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && getenv("STACKPMP_BPF_LOG") ? vfprintf(stderr, format, args)
								   : 0;
}

int bpf_loader_idle_program(enum bpf_attach_type attach_type)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, ARRAY_LEN(nothing),
			     &options);
}

int bpf_loader_explain(int code, const char *what, struct error *err)
{
	if (code == ENOSYS)
		return error_set(err, ENOSYS, "cannot %s: this kernel, or its sandbox, has no BPF",
				 what);
	if ((code == EPERM || code == EACCES) && geteuid() != 0)
		return error_set(err, EPERM, "cannot %s: it needs root, or CAP_BPF and CAP_PERFMON",
				 what);
	if (code == EPERM || code == EACCES)
		return error_set(
			err, EPERM,
			"cannot %s: root lacks CAP_BPF and CAP_PERFMON here, as in a container, or a security policy forbids it",
			what);
	if (code == EMFILE)
		return error_set(err, code, "cannot %s: no descriptor is left; raise ulimit -n",
				 what);
	return error_set(err, code, "cannot %s: %s; STACKPMP_BPF_LOG=1 shows more", what,
			 strerror(code));
}

int bpf_loader_open(struct bpf *bpf, struct slice image, struct error *err)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "stackpmp");

	libbpf_set_print(print_if_asked);
	bpf->object = bpf_object__open_mem(image.ptr, image.len, &options);
	return bpf->object ? 0 : bpf_loader_explain(errno, "open the BPF programs", err);
}

static bool is_linux_before(const char *version, struct utsname *system)
{
	return uname(system) == 0 && strverscmp(system->release, version) < 0;
}

/*
 * Before Linux 6.1, a tracing program whose map grows on demand makes the kernel log a WARNING,
 * which is a panic under panic_on_warn. There each map takes all its memory at once, and less.
 */
static void allocate_maps_at_once(struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map (map, object) {
		if (bpf_map__type(map) != BPF_MAP_TYPE_HASH ||
		    !(bpf_map__map_flags(map) & BPF_F_NO_PREALLOC))
			continue;
		bpf_map__set_map_flags(map, bpf_map__map_flags(map) & ~BPF_F_NO_PREALLOC);
		bpf_map__set_max_entries(map, MIN(bpf_map__max_entries(map),
						  LARGEST_FIXED_MAP / bpf_map__value_size(map)));
	}
}

/* In this mode the kernel withholds the helpers that read its memory. */
static bool is_locked_down(void)
{
	CLEANUP(buf_deinit) struct buf modes = { 0 };

	return buf_read_file(&modes, AT_FDCWD, "/sys/kernel/security/lockdown", KIB) == 0 &&
	       strstr(buf_text(&modes), "[confidentiality]");
}

/* The version is asked only after a failure, because vendors add to their old kernels. */
static int explain_refusal(int code, const char *oldest_linux, struct error *err)
{
	AUTO_CLOSE int idle_program = bpf_loader_idle_program(0);
	struct utsname system = { 0 };

	/* The verifier's EACCES says nothing about permissions, but that of an empty program does.
	 */
	if (idle_program < 0)
		return bpf_loader_explain(-idle_program, LOADING, err);
	if (is_linux_before(oldest_linux, &system))
		return error_set(err, ENOTSUP,
				 "cannot " LOADING ": that needs Linux %s or later, and this is %s",
				 oldest_linux, system.release);
	if (is_locked_down())
		return error_set(err, ENOTSUP,
				 "cannot " LOADING
				 ": the kernel is locked down for confidentiality");
	if (access(KERNEL_BTF_PATH, R_OK) < 0)
		return error_set(err, ENOTSUP,
				 "cannot " LOADING ": this kernel has no BTF (" KERNEL_BTF_PATH
				 ")");
	if (code == EACCES || code == EINVAL || code == E2BIG)
		return error_set(err, ENOTSUP,
				 "cannot " LOADING
				 ": Linux %s refuses them; STACKPMP_BPF_LOG=1 shows why",
				 system.release);
	return bpf_loader_explain(code, LOADING, err);
}

int bpf_loader_load(struct bpf *bpf, const char *oldest_linux, struct error *err)
{
	if (is_linux_before("6.1", &(struct utsname){ 0 }))
		allocate_maps_at_once(bpf->object);

	int rc = bpf_object__load(bpf->object);

	return rc < 0 ? explain_refusal(-rc, oldest_linux, err) : 0;
}

int bpf_loader_run(struct bpf *bpf, const char *program, uint64_t argument, struct error *err)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));
	int rc = bpf_prog_test_run_opts(bpf_program__fd(program_named(*bpf, program)), &run);

	return rc < 0 ? bpf_loader_explain(-rc, "run a BPF program", err) : 0;
}

int bpf_loader_open_ring(struct bpf *bpf, ring_buffer_sample_fn take, void *context,
			 struct error *err)
{
	bpf->ring = ring_buffer__new(map_fd(*bpf, "ring"), take, context, NULL);
	return bpf->ring ? 0 : bpf_loader_explain(errno, "map the BPF ring buffer", err);
}

int bpf_loader_attach(struct bpf *bpf, const char *program, const char *tracepoint,
		      struct error *err)
{
	struct bpf_program *found = program_named(*bpf, program);
	struct bpf_link *link = tracepoint ? bpf_program__attach_raw_tracepoint(found, tracepoint)
					   : bpf_program__attach(found);

	if (!link)
		return bpf_loader_explain(errno, "attach to the kernel's tracepoints", err);
	VEC_PUSH(&bpf->links, link);
	return 0;
}

void bpf_loader_detach(struct bpf *bpf)
{
	VEC_FOR_EACH (link, &bpf->links)
		bpf_link__destroy(*link);
	VEC_FREE(&bpf->links);
}

void bpf_loader_close(struct bpf *bpf)
{
	bpf_loader_detach(bpf);
	ring_buffer__free(bpf->ring);
	bpf_object__close(bpf->object);
	*bpf = (struct bpf){ 0 };
}
