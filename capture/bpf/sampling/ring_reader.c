#include "capture/bpf/sampling/ring_reader.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include "capture/bpf/sampling/statements.h"
#include "capture/bpf/user_stack.h"
#include "capture/bpf/user_stack_record.h"

/* A request and a switch on another CPU can miss each other, but not twice. */
#define REQUESTS_UNTIL_QUIET 2
#define KERNEL_MINOR_BITS 20

static struct known_thread *find_thread(const struct ring_reader *reader, pid_t tid)
{
	const uint64_t *found = map_find(&reader->threads_by_tid, tid);

	return found ? (void *)(uintptr_t)*found : NULL;
}

void ring_reader_drop_quiet(struct ring_reader *reader)
{
	struct map all = reader->threads_by_tid;

	reader->threads_by_tid = (struct map){ 0 };
	for (size_t i = 0; i < all.slot_count; i++) {
		struct known_thread *thread = (void *)(uintptr_t)all.slots[i].value;

		if (all.slots[i].used && thread->requests_left)
			*map_slot(&reader->threads_by_tid, all.slots[i].key) = (uintptr_t)thread;
		else if (all.slots[i].used)
			free(thread);
	}
	map_deinit(&all);
}

void ring_reader_deinit(struct ring_reader *reader)
{
	for (size_t i = 0; i < reader->threads_by_tid.slot_count; i++)
		if (reader->threads_by_tid.slots[i].used)
			free((void *)(uintptr_t)reader->threads_by_tid.slots[i].value);
	map_deinit(&reader->threads_by_tid);
	VEC_FREE(&reader->lively);
	buf_deinit(&reader->path);
	VEC_FOR_EACH (goroutine, &reader->goroutine_by_cpu)
		buf_deinit(goroutine);
	VEC_FREE(&reader->goroutine_by_cpu);
}

static struct known_thread *lively_thread(struct ring_reader *reader, pid_t tid)
{
	struct known_thread *thread = find_thread(reader, tid);

	if (!thread) {
		thread = must_alloc(1, sizeof(*thread));
		*map_slot(&reader->threads_by_tid, tid) = (uintptr_t)thread;
	}
	if (!thread->requests_left)
		VEC_PUSH(&reader->lively, tid);
	thread->requests_left = REQUESTS_UNTIL_QUIET;
	return thread;
}

void ring_reader_request_accounts(struct ring_reader *reader,
				  void (*request)(void *context, uint32_t key), void *context)
{
	size_t kept = 0;

	VEC_FOR_EACH (tid, &reader->lively) {
		struct known_thread *thread = find_thread(reader, *tid);

		if (!thread || !thread->requests_left)
			continue;
		request(context, thread->account.key);
		if (--thread->requests_left)
			reader->lively.items[kept++] = *tid;
	}
	reader->lively.len = kept;
}

static void tell(const struct ring_reader *reader, const struct news *news)
{
	if (news->time_ns <= reader->news_reader->end_ns)
		reader->news_reader->handle(reader->news_reader->context, news);
}

static bool runs_32_bit_code(const struct user_stack *stack)
{
#ifdef __x86_64__
	enum { CS_WORD = 17, USER32_CS = 0x23 };

	return (uint16_t)stack->regs[CS_WORD] == USER32_CS;
#else
	enum { PSTATE_WORD = 33, MODE32_BIT = 0x10 };

	return stack->regs[PSTATE_WORD] & MODE32_BIT;
#endif
}

/* Its sample follows in the same interrupt, so no other record of that CPU comes between. */
static void keep_goroutine(struct ring_reader *reader, struct slice record)
{
	const struct sampling_head *head = (const void *)record.ptr;
	const struct user_stack *stack = (const void *)(head + 1);
	struct buf *kept = VEC_SLOT(&reader->goroutine_by_cpu, head->cpu);

	buf_clear(kept);
	buf_add(kept, stack, MIN(record.len - sizeof(*head), sizeof(*stack) + stack->len));
}

static void tell_sample(struct ring_reader *reader, struct slice bytes, struct news *news)
{
	const struct sample_record *record = (const void *)bytes.ptr;
	struct slice stack = slice_between(bytes.ptr + record->head.stack_offset, slice_end(bytes));
	struct statement_copy statement;
	struct snapshot snapshot;

	news->kind = NEWS_SAMPLE;
	news->sample = (struct sample_news){ .snapshot = &snapshot,
					     .kernel_addrs = (const uint64_t *)record->kernel_addrs,
					     .kernel_depth = record->kernel_depth,
					     .is_extra = record->head.kind == SAMPLING_PREEMPTION };
	if (reader->statement_source) {
		int rc = statement_from_sample(reader->statement_source, (const void *)(record + 1),
					       &statement);

		news->sample.statement = rc == -EAGAIN ? NULL : &statement;
		news->sample.statement_result = rc;
	}
	if (!user_stack_load(stack, &snapshot) || !snapshot.regs.pc)
		news->sample.error = -ENODATA;
	else if (runs_32_bit_code((const void *)stack.ptr))
		news->sample.error = -ENOEXEC;
	snapshot.go = record->go;
	if (record->go.end > record->go.start)
		user_stack_add_copies(
			buf_slice(VEC_SLOT(&reader->goroutine_by_cpu, record->head.cpu)),
			&snapshot);
	tell(reader, news);
	news->sample = (struct sample_news){ 0 };
}

static struct slice path_of(struct buf *path, const struct mapping_record *record)
{
	size_t end = record->path_len;

	if (!record->inode)
		return slice_of(end && record->path[0] == '[' ? record->path : "//anon");
	buf_clear(path);
	while (end) {
		const char *nul_before = memrchr(record->path, '\0', end - 1);
		const char *part = nul_before ? nul_before + 1 : record->path;

		buf_add_text(path, "/");
		buf_add_text(path, part);
		end = part - record->path;
	}
	return buf_slice(path);
}

static void tell_mapping(struct ring_reader *reader, const struct mapping_record *record,
			 struct news *news)
{
	/* It is then found as code is that was only made executable. */
	if (record->path_len >= SAMPLING_PATH_SIZE)
		return;
	news->kind = NEWS_CODE_MAPPED;
	news->mapping = (struct code_mapping){
		.start = record->start,
		.len = record->end - record->start,
		.file_off = record->page_offset * getpagesize(),
		.device = makedev(record->device >> KERNEL_MINOR_BITS,
				  record->device & ((1U << KERNEL_MINOR_BITS) - 1)),
		.inode = record->inode,
	};
	news->text = path_of(&reader->path, record);
	tell(reader, news);
}

static void tell_fork(struct ring_reader *reader, const struct fork_record *record,
		      struct news *news)
{
	lively_thread(reader, news->tid)->account = record->head.account;
	news->kind = NEWS_FORK;
	news->time_ns = (int64_t)record->head.account.opened_ns;
	news->parent.pid = (pid_t)record->parent_pid;
	news->parent.tid = (pid_t)record->parent_tid;
	tell(reader, news);
}

/* A sample at a switch is the last moment of the stay that the switch ends. */
static void tell_preemption(struct ring_reader *reader, struct slice bytes, struct news *news)
{
	const struct sampling_head *head = (const void *)bytes.ptr;
	struct news preempted = *news;

	preempted.time_ns = news->time_ns = (int64_t)STAY_START_NS(head->account.stay);
	preempted.kind = NEWS_PREEMPTED;
	tell_sample(reader, bytes, news);
	tell(reader, &preempted);
}

int64_t ring_reader_take(struct ring_reader *reader, struct slice record)
{
	const struct sampling_head *head = (const void *)record.ptr;
	struct news news = { .time_ns = (int64_t)head->time_ns,
			     .pid = (pid_t)head->pid,
			     .tid = (pid_t)head->tid,
			     .cpu = head->account.cpu };

	if (head->account.stay && head->kind != SAMPLING_FORK)
		stays_tell(&lively_thread(reader, news.tid)->account, &head->account, &news,
			   reader->news_reader);
	switch ((enum sampling_record_kind)head->kind) {
	case SAMPLING_ACCOUNT:
		break;
	case SAMPLING_TICK:
		tell_sample(reader, record, &news);
		break;
	case SAMPLING_PREEMPTION:
		tell_preemption(reader, record, &news);
		break;
	case SAMPLING_FORK:
		tell_fork(reader, (const void *)head, &news);
		break;
	case SAMPLING_EXIT:
		free(find_thread(reader, news.tid));
		map_remove(&reader->threads_by_tid, news.tid);
		news.kind = NEWS_EXIT;
		tell(reader, &news);
		break;
	case SAMPLING_RENAME:
	case SAMPLING_EXEC:
		news.kind = head->kind == SAMPLING_EXEC ? NEWS_EXEC : NEWS_RENAME;
		news.text = slice_of(((const struct name_record *)head)->name);
		tell(reader, &news);
		break;
	case SAMPLING_MAPPING:
		tell_mapping(reader, (const void *)head, &news);
		break;
	case SAMPLING_GOROUTINE:
		keep_goroutine(reader, record);
		break;
	}
	return (int64_t)head->time_ns;
}
