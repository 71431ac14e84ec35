#include "unwind/symbols/dwarf_helper.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/confine.h"
#include "base/output.h"
#include "unwind/symbols/dwarf_reader.h"
#include "unwind/symbols/lazy_section.h"
#include "unwind/symbols/section.h"
#include "unwind/symbols/section_cache.h"

#define PARENT_SOCKET STDIN_FILENO
#define SAVING_TIME_NS (3 * NS_PER_S)

struct loaded_file {
	const struct binary *binary; /* or NULL */
	struct dwarf_image image;
	bool is_from_cache;
	int saving_fd; /* an empty file in the cache, or -1 */
};

struct open_source {
	const struct dwarf_source *source;
	struct loaded_file file, alt;
	struct dwarf_reader reader;
};

/* False if our parent has closed its end. */
static bool receive(void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t count = read(PARENT_SOCKET, (char *)bytes + done, len - done);

		if (count == 0 || (count < 0 && errno != EINTR))
			return false;
		done += MAX(count, 0);
	}
	return true;
}

static void send_reply(uint8_t flags, struct slice content)
{
	uint64_t len = sizeof(flags) + content.len;
	uint8_t header[sizeof(len) + sizeof(flags)] = { [sizeof(len)] = flags };

	memcpy(header, &len, sizeof(len));
	if (write_fully(PARENT_SOCKET, header, sizeof(header)) < 0 ||
	    write_fully(PARENT_SOCKET, content.ptr, content.len) < 0)
		_exit(EXIT_FAILURE);
}

static _Noreturn void fail(const char *reason)
{
	send_reply(REPLY_FAILURE, slice_of(reason));
	/* The request may still be on its way, and its sender would take an exit for a crash. */
	for (char byte; receive(&byte, 1);)
		;
	_exit(EXIT_FAILURE);
}

/* It interrupts a read of a section, which is never inside the allocator. */
static void fail_of_damage(const char *section)
{
	fail(must_format("%s is damaged", section));
}

static int ask_for_file(const char *path, bool is_in_root)
{
	union descriptor_message control = { 0 };
	char byte;
	struct msghdr response = { .msg_iov = &(struct iovec){ .iov_base = &byte, .iov_len = 1 },
				   .msg_iovlen = 1,
				   .msg_control = &control,
				   .msg_controllen = sizeof(control) };
	int fd = -1;

	send_reply(REPLY_WANTS_FILE | (is_in_root ? REPLY_IN_ROOT : 0), slice_of(path));
	if (recvmsg(PARENT_SOCKET, &response, 0) != 1)
		_exit(EXIT_FAILURE);
	if (control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static void open_in_cache(const struct dwarf_source *source, struct loaded_file *f)
{
	AUTO_CLOSE int cache_fd = section_cache_suits(f->binary) ? cache_open() : -1;

	if (cache_fd < 0)
		return;
	f->is_from_cache = section_cache_map(cache_fd, f->binary, &f->image);
	if (!f->is_from_cache && source->saves_sections)
		f->saving_fd = section_cache_create(cache_fd, f->binary);
}

static void save(struct loaded_file *f)
{
	if (f->saving_fd < 0)
		return;
	section_cache_save(f->saving_fd, f->binary, f->image.sections);
	close(f->saving_fd);
	f->saving_fd = -1;
}

static struct open_source begin_source(const struct dwarf_source *source)
{
	return (struct open_source){ .source = source,
				     .file = { .binary = source->file, .saving_fd = -1 },
				     .alt = { .binary = source->alt, .saving_fd = -1 },
				     .reader.split = { .binary = source->binary,
						       .holder = source->file,
						       .dirs = source->dirs,
						       .open_file = ask_for_file } };
}

static int load(struct loaded_file *f, struct error *err)
{
	return f->is_from_cache ? 0 : dwarf_image_load(&f->image, f->binary, "", 1, err);
}

static void open_dwarf(struct open_source *s)
{
	struct dwarf_image *alt = s->alt.binary ? &s->alt.image : NULL;
	struct error err;

	s->reader.file.code_start = dwarf_code_start(s->file.binary);
	if (load(&s->file, &err) < 0)
		fail(err.message);
	if (alt && load(&s->alt, &err) < 0)
		fail(must_format("%s: %s", s->alt.binary->path, err.message));
	if (dwarf_file_open(&s->reader.file, &s->file.image, alt, &err) < 0)
		fail(err.message);
}

static void serve_request(struct open_source *s, struct dwarf_request request, uint8_t flags)
{
	CLEANUP(buf_deinit) struct buf records = { 0 };
	AUTO_FREE uint64_t *elf_addrs = must_alloc(request.addr_count, sizeof(*elf_addrs));
	struct batch batch = { .elf_addrs = elf_addrs, .len = request.addr_count };

	if (!receive(elf_addrs, batch.len * sizeof(*elf_addrs)))
		return;
	if (request.source != s->source) {
		*s = begin_source(request.source);
		open_dwarf(s);
	}

	bool is_usable = dwarf_reader_describe(&s->reader, batch, &records);

	lazy_sections_verify();
	if (!is_usable)
		fail("it gives no line for any address");
	flags |= s->reader.met_skeleton ? REPLY_USED_SPLIT_FILES : 0;
	flags |= s->reader.met_unreadable_unit ? REPLY_INCOMPLETE : 0;
	send_reply(flags, buf_slice(&records));
}

/* Inflating lazily needs a library, which cannot be loaded later. Split DWARF has .debug_addr. */
static bool may_meet_large_section(const struct dwarf_source *source)
{
	return dwarf_inflated_size(source->file) >= MIN_LAZY_SIZE ||
	       (source->alt && dwarf_inflated_size(source->alt) >= MIN_LAZY_SIZE) ||
	       debug_section_exists(source->file, ".debug_addr");
}

static int serve(void *first, int socket)
{
	struct open_source s = begin_source(first);
	struct error ignored;

	if (s.source->uses_cache) {
		open_in_cache(s.source, &s.file);
		open_in_cache(s.source, &s.alt);
	}
	if (s.file.saving_fd < 0 && s.alt.saving_fd < 0 && !s.file.is_from_cache &&
	    may_meet_large_section(s.source))
		lazy_sections_allow(fail_of_damage);

	uint8_t flags = confine_process(&ignored) < 0 ? REPLY_UNCONFINED : 0;

	open_dwarf(&s);
	for (struct dwarf_request request; receive(&request, sizeof(request));) {
		serve_request(&s, request, flags);
		save(&s.file);
		save(&s.alt);
	}
	return EXIT_SUCCESS;
}

int dwarf_helper_start(struct helper *h, const struct dwarf_source *first, struct error *err)
{
	/* When our process group is told to end, we still need names for the last report. */
	struct helper_plan plan = { .name = "stackpmp-dwarf",
				    .run = serve,
				    .context = (void *)first,
				    .socket_type = SOCK_STREAM,
				    .signals = HELPER_SIGNALS_SHIELDED };

	return helper_start(h, &plan, err);
}

bool dwarf_helper_dismiss(struct helper *h)
{
	return h->pid && shutdown(h->socket, SHUT_WR) == 0;
}

void dwarf_helper_finish(struct helper *h, const struct dwarf_source *first)
{
	if (first->saves_sections && dwarf_helper_dismiss(h))
		helper_wait_unless_stuck(h, SAVING_TIME_NS, CACHE_PATIENCE_NS);
	helper_end(h);
}
