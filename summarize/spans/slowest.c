#include "summarize/spans/slowest.h"

#include <inttypes.h>

#include "base/clock.h"
#include "summarize/sample_times.h"
#include "summarize/spans/durations.h"
#include "summarize/spans/rows.h"
#include "summarize/tally.h"

#define MAX_OF_NAME 10
#define MAX_LISTED 20
#define MAX_STACKS 5
#define INDENT "          "

struct instance {
	const struct event *span;
	int32_t tid;
	uint64_t on_cpu_ns;
	struct tally stacks; /* weighed in nanoseconds */
};

void slowest_deinit(struct slowest *s)
{
	for (size_t i = 0; i < s->len; i++)
		free((void *)s->spans[i].fields);
	free(s->spans);
}

static size_t share_of_name(size_t name_count)
{
	return MIN(MAX(MAX_LISTED / name_count, 1), MAX_OF_NAME);
}

void slowest_add(struct slowest *s, const struct event *span, size_t name_count)
{
	size_t at = s->len, share = share_of_name(name_count);

	while (at && s->spans[at - 1].duration_ns < span->duration_ns)
		at--;
	if (at >= share)
		return;
	if (s->len >= share)
		free((void *)s->spans[s->len - 1].fields);
	else
		s->spans = must_realloc(s->spans, ++s->len, sizeof(*span));

	struct event *kept = &s->spans[at];
	struct event_field *fields = must_alloc(span->field_count + 1, sizeof(*fields));

	memmove(kept + 1, kept, (s->len - 1 - at) * sizeof(*kept));
	for (size_t i = 0; i < span->field_count; i++)
		fields[i] = span->fields[i];
	*kept = *span;
	kept->fields = fields;
	kept->duration_ns = MIN(MAX(span->duration_ns, 0), MAX_TIME_NS);
	kept->at.time_ns = is_known_time(span->at.time_ns) ? span->at.time_ns : 0;
}

static int compare_instances(const void *a, const void *b)
{
	const struct event *one = ((const struct instance *)a)->span;
	const struct event *other = ((const struct instance *)b)->span;

	return one->duration_ns != other->duration_ns
		       ? COMPARE(other->duration_ns, one->duration_ns)
		       : COMPARE(one->at.time_ns, other->at.time_ns);
}

static void keep_slowest(struct instance_list *list)
{
	VEC_SORT(&list->instances, compare_instances);
	list->instances.len = MIN(list->instances.len, MAX_LISTED);
}

void instance_list_add(struct instance_list *list, const struct slowest *of_name)
{
	for (size_t i = 0; i < MIN(share_of_name(list->name_count), of_name->len); i++) {
		const struct event *span = &of_name->spans[i];

		VEC_PUSH(&list->instances,
			 { .span = span,
			   .tid = profile_thread(list->labeler->profile, span->at.thread)->tid });
	}
	if (list->instances.len / 2 > MAX_LISTED)
		keep_slowest(list);
}

static void attribute(void *context, const void *record)
{
	struct instance_list *list = context;
	const struct thread_interval *interval = record;

	VEC_FOR_EACH (instance, &list->instances) {
		int64_t start_ns = instance->span->at.time_ns;
		int64_t shared_ns = MIN(start_ns + instance->span->duration_ns,
					interval->start_ns + interval->duration_ns) -
				    MAX(start_ns, interval->start_ns);

		if (interval->tid != instance->tid || shared_ns <= 0)
			continue;
		if (interval->stack_plus_one)
			tally_add(&instance->stacks,
				  &(struct sample){ .weight = shared_ns,
						    .stack = interval->stack_plus_one - 1 });
		else
			instance->on_cpu_ns += shared_ns;
	}
}

static void add_time(struct buf *out, const struct instance_list *list, int64_t time_ns)
{
	bool is_date = list->labeler->profile->origin.time_base == TIME_EPOCH;
	time_t seconds = (is_date ? time_ns : time_ns - list->zero_ns) / NS_PER_S;
	int64_t fraction_ns = (is_date ? time_ns : time_ns - list->zero_ns) % NS_PER_S;
	char text[32] = "";
	struct tm local;

	if (is_date && localtime_r(&seconds, &local))
		strftime(text, sizeof(text), "%FT%T", &local);
	if (is_date)
		buf_format(out, ", at %s", text);
	else
		buf_format(out, ", at +%lld", (long long)seconds);
	buf_format(out, ".%06" PRId64 "%s", fraction_ns / NS_PER_US, is_date ? "" : "s");
}

static void add_heading(struct buf *out, const struct instance_list *list,
			const struct instance *instance)
{
	const struct profile *profile = list->labeler->profile;
	const struct event *span = instance->span;
	const struct thread *thread = profile_thread(profile, span->at.thread);

	add_duration(out, DURATION_WIDTH, span->duration_ns);
	buf_add_text(out, "  ");
	add_name(out, profile, span->name);
	if (span->at.time_ns)
		add_time(out, list, span->at.time_ns);
	if (thread->tid || thread->name)
		buf_add_text(out, ", thread");
	if (thread->tid)
		buf_format(out, " %d", thread->tid);
	if (thread->name) {
		buf_add_char(out, ' ');
		add_name(out, profile, thread->name);
	}
	if (instance->on_cpu_ns) {
		buf_add_text(out, ", on a CPU for ");
		add_duration(out, 0, instance->on_cpu_ns);
	}
	buf_format(out, "%s%s%s\n", span->flags & EVENT_UNWOUND ? " [unwound]" : "",
		   span->flags & EVENT_OPEN_START ? " [began earlier]" : "",
		   span->flags & EVENT_OPEN_END ? " [unfinished]" : "");
}

static void add_field(struct buf *out, const struct profile *profile,
		      const struct event_field *field)
{
	buf_add_text(out, INDENT);
	add_name(out, profile, field->name);
	buf_add_char(out, '=');
	if (field->type == FIELD_TEXT)
		add_name(out, profile, field->value);
	else
		buf_format(out, field->type == FIELD_HEX ? "0x%" PRIx64 : "%" PRId64, field->value);
	buf_add_char(out, '\n');
}

static void add_labels(struct buf *out, const struct profile *profile, struct labels labels)
{
	for (size_t i = 0; i < labels.len; i++) {
		if (i)
			buf_add_char(out, ',');
		add_name(out, profile, labels.items[i]);
	}
	buf_add_char(out, '\n');
}

static void add_stacks(struct buf *out, const struct profile *profile, struct tally *stacks)
{
	AUTO_FREE uint32_t *order = tally_sorted_indexes(stacks, TALLY_BY_WEIGHT);
	uint64_t rest_ns = stacks->total_weight;

	for (size_t i = 0; i < MIN(stacks->rows.len, MAX_STACKS); i++) {
		const struct tally_row *row = &stacks->rows.items[order[i]];

		buf_add_text(out, INDENT);
		add_duration(out, 0, row->weight);
		buf_add_text(out, " in ");
		add_labels(out, profile, row->labels);
		rest_ns -= row->weight;
	}
	if (!rest_ns)
		return;
	buf_add_text(out, INDENT);
	add_duration(out, 0, rest_ns);
	buf_format(out, " in other stacks (%zu)\n", stacks->rows.len - MAX_STACKS);
}

static void add_instance(struct buf *out, const struct instance_list *list,
			 struct instance *instance)
{
	const struct profile *profile = list->labeler->profile;
	const struct event *span = instance->span;

	add_heading(out, list, instance);
	for (size_t i = 0; i < span->field_count; i++)
		add_field(out, profile, &span->fields[i]);
	if (span->at.stack_plus_one) {
		buf_add_text(out, INDENT "called from ");
		add_labels(out, profile, stack_labels(list->labeler, span->at.stack_plus_one - 1));
	}
	if (instance->stacks.rows.len)
		add_stacks(out, profile, &instance->stacks);
}

int instance_list_write(struct instance_list *list, struct thread_history *history, struct buf *out,
			struct error *err)
{
	keep_slowest(list);
	VEC_FOR_EACH (instance, &list->instances)
		tally_init(&instance->stacks, list->labeler->profile, list->labeler->style, false);

	int rc = thread_history_drain(history, attribute, list, err);

	if (list->instances.len)
		buf_add_text(out, "\nSlowest:\n");
	VEC_FOR_EACH (instance, &list->instances) {
		add_instance(out, list, instance);
		tally_deinit(&instance->stacks);
	}
	VEC_FREE(&list->instances);
	return rc;
}
