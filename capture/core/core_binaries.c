#include "capture/core/core_binaries.h"

#include <fcntl.h>

#include "base/buf.h"

#define MAX_VDSO_SIZE MIB
#define FIRST_PAGE_SIZE 4096

void core_binaries_deinit(struct core_binaries *binaries)
{
	interner_deinit(&binaries->refused_paths);
}

bool image_segment(struct slice image, size_t index, Elf64_Phdr *segment)
{
	Elf64_Ehdr header;

	if (image.len < sizeof(header) || !slice_starts_with(image, ELFMAG))
		return false;
	memcpy(&header, image.ptr, sizeof(header));
	if (index >= header.e_phnum || header.e_phoff > image.len ||
	    (index + 1) * sizeof(*segment) > image.len - header.e_phoff)
		return false;
	memcpy(segment, image.ptr + header.e_phoff + index * sizeof(*segment), sizeof(*segment));
	return true;
}

static bool image_build_id(struct slice image, char hex[2 * MAX_BUILD_ID_LEN + 1])
{
	Elf64_Phdr segment;

	for (size_t i = 0; image_segment(image, i, &segment); i++) {
		if (segment.p_type != PT_NOTE || segment.p_offset > image.len)
			continue;

		struct slice notes = { image.ptr + segment.p_offset,
				       MIN(segment.p_filesz, image.len - segment.p_offset) };

		if (build_id_from_notes(notes, segment.p_align, hex))
			return true;
	}
	return false;
}

/* Without a build id, the program headers are the best sign: they hold every segment's size. */
static bool has_same_segments(struct slice image, const struct binary *binary)
{
	Elf64_Phdr segment;

	for (size_t i = 0; image_segment(image, i, &segment); i++)
		if (i >= binary->segments.len ||
		    memcmp(&segment, &binary->segments.items[i], sizeof(segment)) != 0)
			return false;
	return true;
}

static int check_same(struct slice image, const struct binary *binary, struct error *err)
{
	char wanted[sizeof(binary->build_id)];

	if (!image_build_id(image, wanted))
		return has_same_segments(image, binary)
			       ? 0
			       : error_set(err, ESTALE,
					   "%s is not the file in the core: its segments differ",
					   binary->path);
	if (strcmp(wanted, binary->build_id) == 0)
		return 0;
	return error_set(err, ESTALE, "%s has build id %s, but the core has %s", binary->path,
			 binary->build_id[0] ? binary->build_id : "(none)", wanted);
}

static int open_candidate(const char *sysroot, const char *path, struct slice image,
			  struct binary **out, struct error *err)
{
	int root_fd = sysroot ? open(sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (sysroot && root_fd < 0)
		return error_system(err, errno, "cannot open %s", sysroot);

	int fd = open_regular_file(root_fd, path);

	if (fd < 0) {
		close_indirect(&root_fd);
		return error_system(err, -fd, "cannot read %s%s", sysroot ? sysroot : "", path);
	}

	int rc = binary_open_fd(fd, path, root_fd, out, err);

	if (rc == 0 && (rc = check_same(image, *out, err)) < 0)
		binary_destroy(*out);
	if (rc < 0) {
		*out = NULL;
		close_indirect(&root_fd);
	}
	return rc;
}

static int open_file(const struct core_options *options, const char *path, bool is_executable,
		     struct slice image, struct binary **out, struct error *err)
{
	if (is_executable && options->executable) {
		AUTO_FREE char *whole = realpath(options->executable, NULL);

		return open_candidate(NULL, whole ? whole : options->executable, image, out, err);
	}

	int rc = open_candidate(options->sysroot, path, image, out, err);
	const char *name = strrchr(path, '/');
	struct error unwanted;

	/* Customers often send the libraries side by side in one folder. */
	if (rc < 0 && options->sysroot && name &&
	    open_candidate(options->sysroot, name, image, out, &unwanted) == 0)
		return 0;
	return rc;
}

struct binary *core_binary_open(struct core_binaries *binaries, struct slice path,
				bool is_executable, uint64_t header_addr)
{
	struct slice image = core_memory_at(binaries->core, header_addr);
	const struct notices *notices = binaries->options->notices;
	AUTO_FREE char *text = must_strndup(path.ptr, path.len);
	CLEANUP(buf_deinit) struct buf key = { 0 };
	struct error err;

	buf_format(&key, "core:%s:", text);
	buf_add(&key, image.ptr, MIN(image.len, FIRST_PAGE_SIZE));

	struct binary **slot = unwinder_binary_slot(binaries->unwinder, key.data, key.len);
	size_t refused_count = interner_count(&binaries->refused_paths);

	if (*slot)
		return *slot;
	if (open_file(binaries->options, text, is_executable, image, slot, &err) < 0) {
		if (intern(&binaries->refused_paths, path.ptr, path.len) == refused_count)
			notice_warn(
				notices,
				"%s; its frames have no names and may end their stacks: give the right file with %s",
				err.message, is_executable ? "--exe" : "--sysroot");
	} else if (!slice_starts_with(image, ELFMAG)) {
		notice_warn(
			notices,
			"the core has no build id of %s, so nothing proves that this is the file which ran",
			text);
	}
	return *slot;
}

struct binary *core_vdso_open(struct core_binaries *binaries)
{
	struct slice dumped = core_memory_at(binaries->core, binaries->core->vdso_addr);
	size_t size = MIN(dumped.len, MAX_VDSO_SIZE);
	struct binary **slot = unwinder_binary_slot(binaries->unwinder, dumped.ptr, size);
	struct error ignored;

	if (!*slot && size)
		binary_open_image(memcpy(must_alloc(size, 1), dumped.ptr, size), size, "[vdso]", -1,
				  slot, &ignored);
	return *slot;
}
