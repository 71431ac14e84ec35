#include "unwind/binary.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/kernel.h"
#include "unwind/file_mapping.h"

/* Before Linux 5.6 there is no openat2(), so no link is followed at all. */
static int locate_without_links(int root_fd, const char *path)
{
	int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);

	for (struct slice rest = slice_of(path); fd >= 0 && rest.len;) {
		struct slice part = slice_take_until(&rest, '/');

		if (!part.len)
			continue;

		AUTO_CLOSE int parent = fd;
		AUTO_FREE char *name = must_strndup(part.ptr, part.len);

		errno = EXDEV;
		fd = slice_is(part, "..") ? -1
					  : openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return fd;
}

static int locate(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	if (root_fd < 0)
		return open(path, O_PATH | O_CLOEXEC);

	int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	return fd < 0 && (errno == ENOSYS || errno == EPERM) ? locate_without_links(root_fd, path)
							     : fd;
}

int open_regular_file(int root_fd, const char *path)
{
	/* Opening a device can have effects and opening a FIFO blocks; O_PATH does neither. */
	AUTO_CLOSE int located = locate(root_fd, path);
	struct stat status;
	char self[48];

	if (located < 0 || fstat(located, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -ENOEXEC;
	snprintf(self, sizeof(self), "/proc/self/fd/%d", located);

	int fd = open(self, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 && errno == ENOENT && root_fd < 0) /* no /proc, as in a bare chroot */
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

int open_directory_in(int root_fd, const char *path)
{
	AUTO_CLOSE int located = locate(root_fd, path);
	int fd = located < 0 ? -1 : openat(located, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

bool build_id_is_valid(const char *hex)
{
	size_t len = strspn(hex, "0123456789abcdef");

	return len > 0 && len / 2 <= MAX_BUILD_ID_LEN && !hex[len];
}

bool build_id_from_notes(struct slice notes, size_t align, char hex[2 * MAX_BUILD_ID_LEN + 1])
{
	struct cursor c = cursor_over(notes.ptr, notes.len);

	align = align == 8 ? 8 : 4;
	while (cursor_left(&c)) {
		size_t name_len = cursor_uint(&c, 4);
		size_t id_len = cursor_uint(&c, 4);
		uint32_t type = cursor_uint(&c, 4);
		const uint8_t *name = cursor_take(&c, name_len);

		cursor_take(&c, -c.pos % align);

		const uint8_t *id = cursor_take(&c, id_len);

		if (id && name && type == NT_GNU_BUILD_ID && name_len == 4 &&
		    memcmp(name, "GNU", 4) == 0 && id_len > 0 && id_len <= MAX_BUILD_ID_LEN) {
			for (size_t i = 0; i < id_len; i++)
				snprintf(hex + 2 * i, 3, "%02x", id[i]);
			return true;
		}
		cursor_take(&c, -c.pos % align);
	}
	return false;
}

static struct slice file_range(const struct binary *b, uint64_t file_off, uint64_t len)
{
	if (file_off > b->size)
		return slice_of("");
	return (struct slice){ (const char *)b->bytes + file_off, MIN(len, b->size - file_off) };
}

static void find_build_id(struct binary *b)
{
	GElf_Shdr header;

	/* Sections first: a separate debug file keeps program headers that no longer fit it. */
	for (Elf_Scn *section = NULL; (section = elf_nextscn(b->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    build_id_from_notes(file_range(b, header.sh_offset, header.sh_size),
					header.sh_addralign, b->build_id))
			return;
	VEC_FOR_EACH (segment, &b->segments)
		if (segment->p_type == PT_NOTE &&
		    build_id_from_notes(file_range(b, segment->p_offset, segment->p_filesz),
					segment->p_align, b->build_id))
			return;
}

static int read_headers(struct binary *b, struct binary **out, struct error *err)
{
	GElf_Ehdr header;
	GElf_Phdr segment;
	size_t count;

	elf_version(EV_CURRENT);
	b->elf = b->bytes ? elf_memory((char *)b->bytes, b->size) : NULL;
	if (!b->elf || !gelf_getehdr(b->elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB) {
		int rc = error_set(err, ENOEXEC, "%s is not a usable ELF file", b->path);

		binary_destroy(b);
		return rc;
	}
	b->machine = header.e_machine;
	if (elf_getphdrnum(b->elf, &count) == 0)
		for (size_t i = 0; i < count && gelf_getphdr(b->elf, (int)i, &segment); i++)
			VEC_PUSH(&b->segments, segment);
	find_build_id(b);
	*out = b;
	return 0;
}

static struct binary *binary_create(const char *path, int root_fd, int fd)
{
	static uint32_t next_index;
	struct binary *b = must_alloc(1, sizeof(*b));

	*b = (struct binary){
		.index = next_index++, .path = must_strdup(path), .root_fd = root_fd, .fd = fd
	};
	return b;
}

int binary_open_fd(int fd, const char *path, int root_fd, struct binary **out, struct error *err)
{
	struct binary *b = binary_create(path, root_fd, fd);

	if (fstat(fd, &b->status) == 0 && S_ISREG(b->status.st_mode)) {
		/* libelf updates section headers in place when it inflates a section. */
		b->bytes = file_map(fd, b->status.st_size);
		if (b->bytes) {
			b->size = b->status.st_size;
			b->modified = b->status.st_mtim;
		}
	}
	return read_headers(b, out, err);
}

int binary_open_image(void *image, size_t size, const char *path, int root_fd, struct binary **out,
		      struct error *err)
{
	struct binary *b = binary_create(path, root_fd, -1);

	b->bytes = image;
	b->size = size;
	return read_headers(b, out, err);
}

void binary_destroy(struct binary *b)
{
	if (!b)
		return;
	elf_end(b->elf);
	if (!S_ISREG(b->status.st_mode))
		free((void *)b->bytes);
	else if (b->bytes)
		file_unmap(b->bytes);
	close_indirect(&b->fd);
	VEC_FREE(&b->segments);
	VEC_FREE(&b->fde_entries);
	free(b->path);
	free(b);
}

bool binary_was_rewritten(const struct binary *b)
{
	struct stat status;

	return b && b->fd >= 0 && fstat(b->fd, &status) == 0 &&
	       ((size_t)status.st_size != b->size ||
		memcmp(&status.st_mtim, &b->modified, sizeof(status.st_mtim)) != 0);
}

struct slice binary_bytes_at(const struct binary *b, uint64_t elf_addr)
{
	VEC_FOR_EACH (segment, &b->segments) {
		uint64_t into = elf_addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && into < segment->p_filesz)
			return file_range(b, segment->p_offset + into, segment->p_filesz - into);
	}
	return slice_of("");
}

const GElf_Phdr *binary_segment(const struct binary *b, uint32_t type)
{
	VEC_FOR_EACH (segment, &b->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

Elf_Scn *binary_section(const struct binary *b, const char *name, GElf_Shdr *header)
{
	GElf_Shdr unwanted;
	size_t names;

	if (!header)
		header = &unwanted;
	if (elf_getshdrstrndx(b->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(b->elf, section));) {
		if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
			continue;

		const char *found = elf_strptr(b->elf, names, header->sh_name);

		if (found && strcmp(found, name) == 0 && header->sh_size > 0)
			return section;
	}
	return NULL;
}
