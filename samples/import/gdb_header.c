#include "samples/import/gdb_header.h"

#include "base/scan.h"
#include "samples/import/format.h"
#include "samples/import/gdb_frame.h"
#include "samples/text_fields.h"

/* A lone number after "Thread" is a pthread_t, which tells nothing. */
static void parse_target(struct slice target, struct gdb_thread_header *header)
{
	const char *lwp = find_text(target, "LWP ");

	if (lwp) {
		target = slice_between(lwp + strlen("LWP "), slice_end(target));
		header->tid = take_id(&target);
	} else if (slice_take(&target, "process ")) {
		header->tid = take_id(&target);
	} else if (slice_take(&target, "Thread ")) {
		int32_t pid = take_id(&target);

		if (slice_take(&target, ".")) { /* Windows, or gdbserver */
			header->pid = pid;
			header->tid = take_id(&target);
		}
	}
}

/* Reads `N[.M] (TARGET[ "NAME"]` and the given closing. */
static bool parse_thread(struct slice text, const char *closing, struct gdb_thread_header *header)
{
	uint64_t number;

	if (!slice_take_decimal(&text, &number) ||
	    (slice_take(&text, ".") && !slice_take_decimal(&text, &number)) ||
	    !slice_take(&text, " ("))
		return false;

	const char *end = find_text(text, closing);

	if (!end)
		return false;
	*header = (struct gdb_thread_header){ .name = slice_of("") };

	const char *quote = memchr(text.ptr, '"', end - text.ptr);

	parse_target(slice_between(text.ptr, quote ? quote : end), header);
	if (quote) {
		struct slice rest = slice_between(quote + 1, slice_end(text));
		const char *unquote = memchr(rest.ptr, '"', rest.len);

		end = unquote ? find_text(slice_between(unquote, slice_end(text)), closing) : NULL;
		if (!end)
			return false;
		/* gdb does not escape a quote in a name. */
		header->name = slice_between(rest.ptr, memrchr(unquote, '"', end - unquote));
	}
	header->fields = slice_between(end + strlen(closing), slice_end(text));
	return true;
}

bool gdb_parse_thread_header(struct slice line, struct gdb_thread_header *header)
{
	if (!slice_take(&line, "Thread "))
		return false;
	if (parse_thread(line, "):", header))
		return true;
	/* quickstack's "Thread 1 (LWP 51), name:" */
	if (!drop_suffix(&line, ":") || !parse_thread(line, "), ", header))
		return false;
	header->name = header->fields;
	header->fields = slice_of("");
	return true;
}

bool gdb_parse_current_thread(struct slice line, struct gdb_thread_header *header)
{
	return (slice_take(&line, "[Current thread is ") ||
		slice_take(&line, "[Switching to thread ")) &&
	       parse_thread(line, ")]", header);
}

void gdb_parse_sample_fields(struct profile *p, struct slice text, struct sample *sample)
{
	struct text_field field;

	while (text_take_field(&text, &field)) {
		if (slice_is(field.key, "state"))
			thread_state_from_name(field.value, &sample->state);
		else if (slice_is(field.key, "syscall"))
			sample->syscall = gdb_add_string(p, field.value, true);
		else if (slice_is(field.key, "capture"))
			capture_method_from_name(field.value, &sample->method);
		else if (slice_is(field.key, "time"))
			parse_seconds(field.value, &sample->time_ns);
		else if (slice_is(field.key, "cpu"))
			sample->cpu_plus_one = text_field_number(&field) + 1;
		else if (slice_is(field.key, "weight"))
			sample->weight = text_field_number(&field);
		else if (slice_is(field.key, "asleep"))
			parse_seconds(field.value, &sample->asleep_ns);
		else if (slice_is(field.key, "duration"))
			parse_seconds(field.value, &sample->duration_ns);
		else if (slice_is(field.key, "connection"))
			sample->connection_id = text_field_number(&field);
		else if (slice_is(field.key, "query"))
			sample->query = gdb_add_string(p, field.value, true);
		else if (slice_is(field.key, "wait-event"))
			sample->wait_event = gdb_add_string(p, field.value, true);
		else if (slice_is(field.key, "in-transaction") && text_field_number(&field))
			sample->flags |= SAMPLE_IN_TRANSACTION;
		else if (slice_is(field.key, "earlier-stack") && text_field_number(&field))
			sample->flags |= SAMPLE_EARLIER_STACK;
	}
}

uint64_t gdb_parse_goroutine(struct slice text)
{
	struct text_field field;

	while (text_take_field(&text, &field))
		if (slice_is(field.key, "goroutine"))
			return text_field_number(&field);
	return 0;
}

void gdb_parse_process_line(struct profile *p, struct slice line, struct thread *process,
			    struct origin *origin)
{
	struct text_field field;

	while (text_take_field(&line, &field)) {
		if (slice_is(field.key, "pid"))
			process->pid = take_id(&field.value);
		else if (slice_is(field.key, "name"))
			process->process_name = gdb_add_string(p, field.value, true);
		else if (slice_is(field.key, "host"))
			origin->host = gdb_add_string(p, field.value, true);
		else if (slice_is(field.key, "command"))
			origin->command = gdb_add_string(p, field.value, true);
		else if (slice_is(field.key, "unit") && slice_is(field.value, "microseconds"))
			origin->unit = UNIT_MICROSECONDS;
		else if (slice_is(field.key, "clock") && slice_is(field.value, "boot"))
			origin->time_base = TIME_BOOT;
		else if (slice_is(field.key, "period"))
			parse_seconds(field.value, &origin->period_ns);
	}
}

void gdb_parse_module_line(struct profile *p, struct slice line, struct module *module)
{
	struct text_field field;

	while (text_take_field(&line, &field)) {
		uint64_t number = text_field_number(&field);

		if (slice_is(field.key, "path"))
			module->path = gdb_add_string(p, field.value, true);
		else if (slice_is(field.key, "build-id"))
			module->build_id = gdb_add_string(p, field.value, true);
		else if (slice_is(field.key, "start"))
			module->start = number;
		else if (slice_is(field.key, "end"))
			module->end = number;
		else if (slice_is(field.key, "offset"))
			module->file_off = number;
		else if (slice_is(field.key, "bias"))
			module->bias = number;
		else if (slice_is(field.key, "executable") && number)
			module->flags |= MODULE_EXECUTABLE;
	}
}
