/* samples/text_fields.h shows the format. */
#include "samples/thread_text.h"

#include <inttypes.h>

#include "base/clock.h"
#include "samples/text_fields.h"

struct text_range {
	size_t start, len;
};

struct thread_text {
	struct sink sink;
	struct profile *profile;
	enum frame_style style;
	struct output *out;

	/* What the last Process line said. Each snapshot has its own, so that it stands alone. */
	bool in_process;
	struct thread process;
	struct origin origin;
	uint64_t process_lines;
	VEC(uint64_t) module_declared_at; /* by module: process_lines when it was last declared */
	uint64_t thread_number;
	uint64_t dropped_events;
	int64_t flushed_ns;

	VEC(struct text_range) by_frame; /* in frame_texts */
	struct buf frame_texts;
};

static void add_string_field(struct thread_text *w, const char *key, string_id value)
{
	if (value)
		text_add_field(&w->out->buf, key, profile_string(w->profile, value));
}

static void add_seconds_field(struct buf *text, const char *key, int64_t ns, enum frame_style style)
{
	buf_format(text, "%s%" PRId64 ".%09" PRId64, key, ns / NS_PER_S, ns % NS_PER_S);
	if (style != FRAMES_FULL)
		buf_truncate(text, text->len - 6); /* to milliseconds */
}

static bool is_current_process(const struct thread_text *w, const struct thread *thread)
{
	const struct origin *origin = &w->profile->origin;

	return w->in_process && w->process.pid == thread->pid &&
	       w->process.process_name == thread->process_name && w->origin.host == origin->host &&
	       w->origin.command == origin->command && w->origin.unit == origin->unit &&
	       w->origin.time_base == origin->time_base && w->origin.period_ns == origin->period_ns;
}

static void add_process(struct thread_text *w, const struct thread *thread)
{
	struct buf *text = &w->out->buf;

	if (w->process_lines++)
		buf_add_char(text, '\n');
	w->in_process = true;
	w->process = *thread;
	w->origin = w->profile->origin;
	buf_format(text, PROCESS_LINE "%" PRId32, thread->pid);
	add_string_field(w, " name=", thread->process_name);
	add_string_field(w, " host=", w->origin.host);
	add_string_field(w, " command=", w->origin.command);
	if (w->origin.unit == UNIT_MICROSECONDS)
		buf_add_text(text, " unit=microseconds");
	if (w->origin.time_base == TIME_BOOT)
		buf_add_text(text, " clock=boot");
	if (w->origin.period_ns > 0)
		add_seconds_field(text, " period=", w->origin.period_ns, FRAMES_FULL);
	buf_add_char(text, '\n');
}

static void add_module(struct thread_text *w, const struct module *module)
{
	struct buf *text = &w->out->buf;

	text_add_field(text, MODULE_LINE, profile_string(w->profile, module->path));
	add_string_field(w, " build-id=", module->build_id);
	if (module->end)
		buf_format(text,
			   " start=0x%" PRIx64 " end=0x%" PRIx64 " offset=0x%" PRIx64
			   " bias=0x%" PRIx64,
			   module->start, module->end, module->file_off, module->bias);
	if (module->flags & MODULE_EXECUTABLE)
		buf_add_text(text, " executable=1");
	buf_add_char(text, '\n');
}

static void add_new_modules(struct thread_text *w, const struct stack *stack, bool after_thread)
{
	for (size_t i = 0; i < stack->depth; i++) {
		module_id module = profile_frame(w->profile, stack->frames[i])->module;
		uint64_t *declared_at = VEC_SLOT(&w->module_declared_at, module);

		if (!module || *declared_at == w->process_lines)
			continue;
		if (after_thread)
			buf_add_char(&w->out->buf, '\n');
		after_thread = false;
		*declared_at = w->process_lines;
		add_module(w, profile_module(w->profile, module));
	}
}

static void add_thread_header(struct thread_text *w, const struct sample *sample)
{
	const struct thread *thread = profile_thread(w->profile, sample->thread);
	struct buf *text = &w->out->buf;

	buf_format(text, "\nThread %" PRIu64 " (LWP %" PRId32, ++w->thread_number, thread->tid);
	if (thread->name) {
		buf_add_text(text, " \"");
		text_add_escaped(text, profile_string(w->profile, thread->name));
		buf_add_char(text, '"');
	}
	buf_add_text(text, "):");
	if (thread->goroutine)
		buf_format(text, " goroutine=%" PRIu64, thread->goroutine);
	if (sample->state != STATE_UNKNOWN)
		buf_format(text, " state=%s", thread_state_name(sample->state));
	add_string_field(w, " syscall=", sample->syscall);
	if (sample->method != CAPTURE_IMPORTED)
		buf_format(text, " capture=%s", capture_method_name(sample->method));
	if (sample->cpu_plus_one)
		buf_format(text, " cpu=%" PRIu32, sample->cpu_plus_one - 1);
	if (sample->weight != 1)
		buf_format(text, " weight=%" PRIu64, sample->weight);
	if (sample->asleep_ns > 0)
		add_seconds_field(text, " asleep=", sample->asleep_ns, w->style);
	if (sample->connection_id)
		buf_format(text, " connection=%" PRIu64, sample->connection_id);
	if (sample->flags & SAMPLE_IN_TRANSACTION)
		buf_add_text(text, " in-transaction=1");
	if (sample->flags & SAMPLE_EARLIER_STACK)
		buf_add_text(text, " earlier-stack=1");
	add_string_field(w, " query=", sample->query);
	add_string_field(w, " wait-event=", sample->wait_event);
	if (sample->duration_ns > 0)
		add_seconds_field(text, " duration=", sample->duration_ns, w->style);
	if (sample->time_ns > 0 && w->style == FRAMES_FULL)
		add_seconds_field(text, " time=", sample->time_ns, w->style);
	buf_add_char(text, '\n');
}

/* What gdb's form has no place for stands in that of the arguments, which pt-pmp drops. */
static void add_frame_fields(struct thread_text *w, const struct frame *frame, struct buf *text)
{
	CLEANUP(buf_deinit) struct buf fields = { 0 };
	bool full = w->style == FRAMES_FULL;

	if (!frame->name && frame->function_start && w->style != FRAMES_FUNCTION)
		buf_format(&fields, ", start=0x%" PRIx64, frame->function_start);
	if (full && frame->signature)
		text_add_field(&fields,
			       ", signature=", profile_string(w->profile, frame->signature));
	if (full && frame->column)
		buf_format(&fields, ", column=%" PRIu32, frame->column);
	if (full && (frame->flags & FRAME_VERSIONED))
		buf_add_text(&fields, ", versioned=1");
	if (full && (frame->flags & FRAME_KERNEL))
		buf_add_text(&fields, ", kernel=1");
	if (full && (frame->flags & FRAME_SYNTHETIC))
		buf_add_text(&fields, ", synthetic=1");
	if (full && (frame->flags & FRAME_INTERPRETED))
		buf_add_text(&fields, ", interpreted=1");
	if (full && (frame->flags & FRAME_OF_INTERPRETER))
		buf_add_text(&fields, ", interpreter=1");
	buf_format(text, " (%s)", fields.len ? fields.data + strlen(", ") : "");
}

static void add_path(struct thread_text *w, const char *word, string_id path, struct buf *text)
{
	struct slice whole = profile_string(w->profile, path);
	bool shorten = w->style == FRAMES_LINE || w->style == FRAMES_FUNCTION;

	buf_add_text(text, word);
	text_add_escaped(text, shorten ? slice_basename(whole) : whole);
}

static void add_location(struct thread_text *w, const struct frame *frame, struct buf *text)
{
	const struct module *module = profile_module(w->profile, frame->module);
	bool has_line = frame->file && frame->line;
	/* gdb does not name the executable. A reader of the full style finds it by the address. */
	bool module_is_implied = (module->flags & MODULE_EXECUTABLE) &&
				 (w->style != FRAMES_FULL ||
				  (frame->addr > module->start && frame->addr < module->end));

	if (frame->name && w->style == FRAMES_FUNCTION)
		return;
	if (has_line) {
		add_path(w, " at ", frame->file, text);
		buf_format(text, ":%" PRIu32, frame->line);
	}
	if (module->path && (!frame->name || (!has_line && !module_is_implied)))
		add_path(w, " from ", module->path, text);
}

/* All that follows the address. */
static struct slice frame_text(struct thread_text *w, frame_id id)
{
	struct text_range *range = VEC_SLOT(&w->by_frame, id);
	struct buf *texts = &w->frame_texts;

	if (!range->len) {
		const struct frame *frame = profile_frame(w->profile, id);

		range->start = texts->len;
		if (frame->name)
			text_add_escaped(texts, profile_string(w->profile, frame->name));
		else
			buf_add_text(texts, "??");
		add_frame_fields(w, frame, texts);
		add_location(w, frame, texts);
		range->len = texts->len - range->start;
	}
	return (struct slice){ texts->data + range->start, range->len };
}

/* As in gdb, of the frames that share an address through inlining only the innermost shows it. */
static void add_frames(struct thread_text *w, const struct stack *stack)
{
	struct buf *text = &w->out->buf;
	const struct frame *inner = NULL;

	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = profile_frame(w->profile, stack->frames[i]);
		bool shares_address =
			inner && (inner->flags & FRAME_INLINED) && inner->addr == frame->addr;

		buf_format(text, "#%-2" PRIu32 " ", i);
		if (frame->flags & FRAME_SIGNAL) {
			buf_add_text(text, SIGNAL_FRAME_NAME);
		} else {
			if (!shares_address && (inner || frame->addr))
				buf_format(text, "0x%016" PRIx64 " in ", frame->addr);
			buf_add_slice(text, frame_text(w, stack->frames[i]));
		}
		buf_add_char(text, '\n');
		inner = frame;
		output_drain(w->out);
	}
}

static void add_stack_end(struct thread_text *w, const struct stack *stack)
{
	struct slice reason = profile_string(w->profile, stack->reason);
	struct buf *text = &w->out->buf;

	if (stack->end == STACK_UNREAD) {
		buf_add_text(text, NO_STACK_PREFIX);
		text_add_escaped(text, reason);
		buf_add_text(text, "]\n");
	} else if (stack_end_is_truncation(stack->end)) {
		buf_add_text(text, STOPPED_LINE);
		if (stack->end != STACK_TRUNCATED || !reason.len)
			buf_format(text, "%s%s", stack_end_name(stack->end),
				   reason.len ? ": " : "");
		text_add_escaped(text, reason);
		buf_add_char(text, '\n');
	}
}

static void add_sample(struct sink *sink, const struct sample *sample)
{
	struct thread_text *w = CONTAINER_OF(sink, struct thread_text, sink);
	const struct thread *thread = profile_thread(w->profile, sample->thread);
	struct stack stack = profile_stack(w->profile, sample->stack);
	bool same_process = is_current_process(w, thread);

	if (!same_process)
		add_process(w, thread);
	if (w->style == FRAMES_FULL)
		add_new_modules(w, &stack, same_process);
	add_thread_header(w, sample);
	add_frames(w, &stack);
	add_stack_end(w, &stack);
	output_drain(w->out);
}

/* pt-pmp puts the nanoseconds before the seconds. */
static void end_snapshot(struct sink *sink, int64_t time_ns)
{
	struct thread_text *w = CONTAINER_OF(sink, struct thread_text, sink);
	struct timespec time = timespec_from_ns(MAX(time_ns, 0));
	char date[64] = "";
	struct error kept_by_output;
	struct tm local;

	if (time_ns > 0 && localtime_r(&time.tv_sec, &local))
		strftime(date, sizeof(date), " %F %T", &local);
	buf_format(&w->out->buf, "\nTS %09ld.%" PRId64 "%s\n", time.tv_nsec, (int64_t)time.tv_sec,
		   date);
	w->in_process = false;
	w->thread_number = 0;
	output_sync(w->out, &kept_by_output);
}

static void drop_event(struct sink *sink, const struct event *event)
{
	CONTAINER_OF(sink, struct thread_text, sink)->dropped_events++;
}

static void flush(struct sink *sink)
{
	struct thread_text *w = CONTAINER_OF(sink, struct thread_text, sink);
	int64_t now = monotonic_ns();
	struct error kept_by_output;

	if (!w->process_lines || now - w->flushed_ns < NS_PER_S)
		return;
	w->flushed_ns = now;
	output_sync(w->out, &kept_by_output);
}

static void forget_ids(struct sink *sink)
{
	struct thread_text *w = CONTAINER_OF(sink, struct thread_text, sink);

	w->in_process = false;
	VEC_FREE(&w->by_frame);
	buf_deinit(&w->frame_texts);
}

uint64_t thread_text_dropped_events(const struct thread_text *writer)
{
	return writer->dropped_events;
}

struct thread_text *thread_text_create(struct profile *p, enum frame_style style,
				       struct output *out)
{
	struct thread_text *writer = must_alloc(1, sizeof(*writer));

	writer->sink = (struct sink){ .add = add_sample,
				      .end_snapshot = end_snapshot,
				      .add_event = drop_event,
				      .flush = flush,
				      .forget_ids = forget_ids };
	writer->profile = p;
	writer->style = style;
	writer->out = out;
	return writer;
}

void thread_text_destroy(struct thread_text *writer)
{
	if (!writer)
		return;
	VEC_FREE(&writer->module_declared_at);
	forget_ids(&writer->sink);
	free(writer);
}

struct sink *thread_text_sink(struct thread_text *writer)
{
	return &writer->sink;
}
