#include "capture/bpf/kernel_btf.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cursor.h"

#define MAX_SIZE (64 * MIB)
#define MAX_ALIASES 16
#define MAX_NESTING 4
#define MAX_MEMBERS_SEARCHED 100000

/* Older kernels' headers lack these. */
enum { KIND_FLOAT = 16, KIND_DECL_TAG, KIND_TYPE_TAG, KIND_ENUM64, KIND_COUNT };

/* The bytes that follow a type's header: once, and for each of its items. */
static const struct {
	uint8_t once, each;
} trailers[KIND_COUNT] = {
	[BTF_KIND_INT] = { .once = 4 },	    [BTF_KIND_ARRAY] = { .once = 12 },
	[BTF_KIND_STRUCT] = { .each = 12 }, [BTF_KIND_UNION] = { .each = 12 },
	[BTF_KIND_ENUM] = { .each = 8 },    [BTF_KIND_FUNC_PROTO] = { .each = 8 },
	[BTF_KIND_VAR] = { .once = 4 },	    [BTF_KIND_DATASEC] = { .each = 12 },
	[KIND_DECL_TAG] = { .once = 4 },    [KIND_ENUM64] = { .each = 12 },
};

static unsigned kind_of(struct btf_type type)
{
	return type.info >> 24 & 0x7f;
}

static size_t item_count(struct btf_type type)
{
	return type.info & 0xffffff;
}

static struct slice section_of(struct slice data, uint64_t offset, uint32_t len)
{
	struct cursor c = cursor_over(data.ptr, data.len);

	cursor_take(&c, offset);
	return cursor_slice(&c, len);
}

int kernel_btf_parse(struct kernel_btf *btf, struct slice data)
{
	struct btf_header header;

	if (data.len < sizeof(header))
		return -EINVAL;
	memcpy(&header, data.ptr, sizeof(header));
	if (header.magic != BTF_MAGIC || header.version != BTF_VERSION)
		return -EINVAL;
	btf->types = section_of(data, (uint64_t)header.hdr_len + header.type_off, header.type_len);
	btf->names = section_of(data, (uint64_t)header.hdr_len + header.str_off, header.str_len);
	if (!btf->types.len || !btf->names.len || slice_end(btf->names)[-1])
		return -EINVAL;
	VEC_RESERVE(&btf->offset_by_id, 1 + btf->types.len / sizeof(struct btf_type));
	VEC_PUSH(&btf->offset_by_id, 0); /* void */
	for (struct cursor c = cursor_over(btf->types.ptr, btf->types.len); cursor_left(&c);) {
		uint32_t offset = c.pos;
		const uint8_t *bytes = cursor_take(&c, sizeof(struct btf_type));
		struct btf_type type;

		if (!bytes)
			return -EINVAL;
		memcpy(&type, bytes, sizeof(type));
		if (kind_of(type) >= KIND_COUNT)
			return -ENOTSUP;
		if (!cursor_take(&c, trailers[kind_of(type)].once +
					     trailers[kind_of(type)].each * item_count(type)))
			return -EINVAL;
		btf->offset_by_id.items[btf->offset_by_id.len++] = offset;
	}
	return 0;
}

int kernel_btf_open(struct kernel_btf *btf)
{
	AUTO_CLOSE int fd = open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;

	/* It can be mapped from Linux 6.16. */
	const char *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes != MAP_FAILED) {
		btf->mapping = (struct slice){ .ptr = bytes, .len = status.st_size };
		return kernel_btf_parse(btf, btf->mapping);
	}
	buf_reserve(&btf->copy, MIN((size_t)status.st_size, MAX_SIZE) + MIB);

	int rc = buf_read_fd(&btf->copy, fd, MAX_SIZE);

	return rc < 0 ? rc : kernel_btf_parse(btf, buf_slice(&btf->copy));
}

void kernel_btf_close(struct kernel_btf *btf)
{
	if (btf->mapping.len)
		munmap((void *)btf->mapping.ptr, btf->mapping.len);
	buf_deinit(&btf->copy);
	VEC_FREE(&btf->offset_by_id);
	*btf = (struct kernel_btf){ 0 };
}

/* Zeroed for void, and for an id that is out of range. */
static struct btf_type type_of(const struct kernel_btf *btf, uint32_t id)
{
	struct btf_type type = { 0 };

	if (id && id < btf->offset_by_id.len)
		memcpy(&type, btf->types.ptr + btf->offset_by_id.items[id], sizeof(type));
	return type;
}

static const char *trailer_of(const struct kernel_btf *btf, uint32_t id)
{
	return btf->types.ptr + btf->offset_by_id.items[id] + sizeof(struct btf_type);
}

static const char *name_at(const struct kernel_btf *btf, uint32_t offset)
{
	return offset < btf->names.len ? btf->names.ptr + offset : "";
}

static uint32_t find(const struct kernel_btf *btf, unsigned kind, const char *name)
{
	for (uint32_t id = 1; id < btf->offset_by_id.len; id++) {
		struct btf_type type = type_of(btf, id);

		if (kind_of(type) == kind && name_at(btf, type.name_off)[0] == name[0] &&
		    strcmp(name_at(btf, type.name_off), name) == 0)
			return id;
	}
	return 0;
}

uint32_t kernel_btf_struct(const struct kernel_btf *btf, const char *name)
{
	return find(btf, BTF_KIND_STRUCT, name);
}

uint32_t kernel_btf_function(const struct kernel_btf *btf, const char *name)
{
	return find(btf, BTF_KIND_FUNC, name);
}

static uint32_t without_aliases(const struct kernel_btf *btf, uint32_t id)
{
	for (int i = 0; i < MAX_ALIASES; i++) {
		unsigned kind = kind_of(type_of(btf, id));

		if (kind != BTF_KIND_TYPEDEF && kind != BTF_KIND_VOLATILE &&
		    kind != BTF_KIND_CONST && kind != BTF_KIND_RESTRICT && kind != KIND_TYPE_TAG)
			return id;
		id = type_of(btf, id).type;
	}
	return 0;
}

struct member_search {
	const struct kernel_btf *btf;
	struct slice name;
	size_t budget;
};

/* Looks into members that have no name too, as C does. Adds to found->offset. */
static bool find_member(struct member_search *search, uint32_t id, int nesting,
			struct kernel_member *found)
{
	const struct kernel_btf *btf = search->btf;
	struct btf_type type = type_of(btf, id);

	if (kind_of(type) != BTF_KIND_STRUCT && kind_of(type) != BTF_KIND_UNION)
		return false;
	for (size_t i = 0; i < item_count(type) && search->budget; i++) {
		struct btf_member member;

		search->budget--;
		memcpy(&member, trailer_of(btf, id) + i * sizeof(member), sizeof(member));
		/* The top byte holds the width of a bit field. */
		if (member.offset % 8 || member.offset >> 24)
			continue;

		uint32_t member_type = without_aliases(btf, member.type);

		if (member.name_off && slice_is(search->name, name_at(btf, member.name_off)))
			found->type = member_type;
		else if (member.name_off || nesting == MAX_NESTING ||
			 !find_member(search, member_type, nesting + 1, found))
			continue;
		found->offset += member.offset / 8;
		return true;
	}
	return false;
}

bool kernel_btf_member(const struct kernel_btf *btf, uint32_t struct_id, const char *path,
		       struct kernel_member *found)
{
	struct member_search search = { .btf = btf, .budget = MAX_MEMBERS_SEARCHED };

	*found = (struct kernel_member){ .type = struct_id };
	for (struct slice rest = slice_of(path); rest.len;) {
		search.name = slice_take_until(&rest, '.');
		if (!find_member(&search, found->type, 0, found))
			return false;
	}
	if (kind_of(type_of(btf, found->type)) == BTF_KIND_ARRAY) {
		struct btf_array array;

		memcpy(&array, trailer_of(btf, found->type), sizeof(array));
		found->type = without_aliases(btf, array.type);
	}

	struct btf_type type = type_of(btf, found->type);

	found->size = type.size;
	if (kind_of(type) == BTF_KIND_PTR) {
		found->size = sizeof(void *);
		found->type = without_aliases(btf, type.type);
	}
	return true;
}
