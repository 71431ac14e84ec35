#include "samples/wait.h"

/* A member of one of the structs, which is saved as an event's field unless it is 0. */
struct member {
	const char *name; /* stored, so never reworded */
	size_t offset, size;
	enum field_type type;
};

#define MEMBER(field_name, path, field_type)                                                       \
	{                                                                                          \
		.name = (field_name), .offset = offsetof(struct fact, path),                       \
		.size = sizeof(((struct fact *)0)->path), .type = (field_type)                     \
	}
#define NUMBER(name, path) MEMBER(name, path, FIELD_INT)
#define TEXT(name, path) MEMBER(name, path, FIELD_TEXT)
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define PARTY(prefix, path)                                                                        \
	NUMBER(prefix "pid", path.pid), NUMBER(prefix "tid", path.tid),                            \
		NUMBER(prefix "connection", path.connection_id),                                   \
		NUMBER(prefix "goroutine", path.goroutine), TEXT(prefix "xid", path.xid)
/* NOLINTEND(bugprone-macro-parentheses) */

#define STATEMENT_FIELD "statement"
#define LAST_STATEMENT_FIELD "last statement"

/* The rest of a wait is in the event itself. */
static const struct member wait_members[] = {
	PARTY("", wait.waiter),
	TEXT("mode", wait.mode),
	NUMBER("flags", wait.flags),
	TEXT("why unknown", wait.why_unknown),
};

static const struct member blocking_members[] = {
	PARTY("waiter's ", blocking.waiter), TEXT("kind", blocking.kind),
	PARTY("", blocking.blocker.party),   NUMBER("role", blocking.blocker.role),
	TEXT("mode", blocking.blocker.mode), TEXT("phrase", blocking.blocker.phrase),
};

static const struct member session_members[] = {
	PARTY("", session.party),
	NUMBER("server", session.server_pid),
	NUMBER("flags", session.flags),
	TEXT("role", session.role),
	TEXT("user", session.user),
	TEXT("host", session.host),
	TEXT("database", session.database),
	TEXT("state", session.state),
	TEXT(STATEMENT_FIELD, session.statement),
	TEXT(LAST_STATEMENT_FIELD, session.last_statement),
	NUMBER("statement ns", session.statement_ns),
	NUMBER("transaction ns", session.transaction_ns),
	NUMBER("idle ns", session.idle_ns),
	TEXT("release", session.release),
	TEXT("cancel", session.cancel),
	TEXT("release effect", session.release_effect),
};

static const struct member server_members[] = {
	NUMBER("pid", server.pid),
	TEXT("name", server.name),
	TEXT("version", server.version),
	NUMBER("max connections", server.max_connections),
};

static const struct member cause_members[] = {
	PARTY("", cause.party),	      NUMBER("server", cause.server_pid),
	TEXT("name", cause.name),     TEXT("text", cause.text),
	TEXT("advice", cause.advice), TEXT("release", cause.release),
};

static const struct member coverage_members[] = {
	NUMBER("pid", coverage.pid),
	TEXT("subject", coverage.subject),
	TEXT("why not", coverage.why_not),
};

#define MAX_MEMBERS ARRAY_LEN(session_members)
#define LAYOUT(fact_category, list)                                                                \
	{                                                                                          \
		.category = (fact_category), .members = (list), .member_count = ARRAY_LEN(list)    \
	}

static const struct fact_layout {
	const char *category; /* of its EVENT_FACT; stored */
	const struct member *members;
	size_t member_count;
} layouts[] = {
	[FACT_WAIT] = LAYOUT(NULL, wait_members),
	[FACT_BLOCKING] = LAYOUT("blocker", blocking_members),
	[FACT_DB_SESSION] = LAYOUT("session", session_members),
	[FACT_DB_SERVER] = LAYOUT("server", server_members),
	[FACT_CAUSE] = LAYOUT("cause", cause_members),
	[FACT_COVERAGE] = LAYOUT("coverage", coverage_members),
};

static int64_t load(const struct fact *fact, const struct member *member)
{
	const char *place = (const char *)fact + member->offset;

	return member->size == sizeof(uint32_t) ? *(const uint32_t *)place
						: *(const int64_t *)place;
}

static void store(struct fact *fact, const struct member *member, int64_t value)
{
	char *place = (char *)fact + member->offset;

	if (member->size == sizeof(uint32_t))
		*(uint32_t *)place = (uint32_t)value;
	else
		*(int64_t *)place = value;
}

static void emit_with_fields(const struct fact_sink *to, const struct fact *fact,
			     struct event event)
{
	const struct fact_layout *layout = &layouts[fact->type];
	struct event_field fields[MAX_MEMBERS];

	event.fields = fields;
	for (size_t i = 0; i < layout->member_count; i++) {
		const struct member *member = &layout->members[i];
		int64_t value = load(fact, member);

		if (value)
			fields[event.field_count++] = (struct event_field){
				.name = profile_add_text(to->profile, member->name),
				.type = member->type,
				.value = value,
			};
	}
	sink_add_event(to->sink, &event);
}

static void emit(const struct fact_sink *to, const struct fact *fact)
{
	struct event event = {
		.kind = EVENT_FACT,
		.category = profile_add_text(to->profile, layouts[fact->type].category),
		.at.time_ns = to->time_ns,
	};

	emit_with_fields(to, fact, event);
}

void emit_wait(const struct fact_sink *to, const struct wait *wait, const struct sample *waiter)
{
	const struct thread unseen = { .pid = wait->waiter.pid, .tid = wait->waiter.tid };
	int64_t time_ns = waiter ? waiter->time_ns : to->time_ns;
	struct event event = {
		.kind = EVENT_LOCK_WAIT,
		.flags = EVENT_IN_SNAPSHOT | (wait->flags & WAIT_DEADLOCKED ? EVENT_DEADLOCK : 0),
		.name = wait->object,
		.category = wait->kind,
		.at = { .time_ns = time_ns > wait->waited_ns ? time_ns - wait->waited_ns : time_ns,
			.thread =
				waiter ? waiter->thread : profile_add_thread(to->profile, &unseen),
			.stack_plus_one = waiter ? waiter->stack + 1 : 0 },
		.duration_ns = wait->waited_ns,
		.id = wait->address,
	};

	emit_with_fields(to, &(struct fact){ .type = FACT_WAIT, .wait = *wait }, event);
	for (size_t i = 0; i < wait->blocker_count; i++)
		emit(to, &(struct fact){ .type = FACT_BLOCKING,
					 .blocking = { .waiter = wait->waiter,
						       .kind = wait->kind,
						       .blocker = wait->blockers[i] } });
}

void emit_db_session(const struct fact_sink *to, const struct db_session *session)
{
	emit(to, &(struct fact){ .type = FACT_DB_SESSION, .session = *session });
}

void emit_db_server(const struct fact_sink *to, const struct db_server *server)
{
	emit(to, &(struct fact){ .type = FACT_DB_SERVER, .server = *server });
}

void emit_cause(const struct fact_sink *to, const struct cause *cause)
{
	emit(to, &(struct fact){ .type = FACT_CAUSE, .cause = *cause });
}

void emit_coverage(const struct fact_sink *to, const struct coverage *coverage)
{
	emit(to, &(struct fact){ .type = FACT_COVERAGE, .coverage = *coverage });
}

static enum fact_type type_of(const struct profile *profile, const struct event *event)
{
	if (event->kind == EVENT_LOCK_WAIT ||
	    (event->kind == EVENT_FACT && (event->flags & EVENT_IN_SNAPSHOT)))
		return FACT_WAIT;
	for (size_t type = 0; event->kind == EVENT_FACT && type < ARRAY_LEN(layouts); type++)
		if (layouts[type].category &&
		    slice_is(profile_string(profile, event->category), layouts[type].category))
			return type;
	return FACT_NONE;
}

static void read_wait(const struct profile *profile, const struct event *event, struct wait *wait)
{
	const struct thread *thread = profile_thread(profile, event->at.thread);

	if (!wait->waiter.pid && !wait->waiter.tid) {
		wait->waiter.pid = thread->pid;
		wait->waiter.tid = thread->tid;
	}
	wait->kind = event->category;
	wait->object = event->name;
	wait->address = event->id;
	wait->waited_ns = event->duration_ns;
	wait->flags |= event->flags & EVENT_DEADLOCK ? WAIT_DEADLOCKED : 0;
}

/* A field of another type than its member's, as in a damaged file, could pass for a string's id. */
static void read_field(const struct profile *profile, const struct event_field *field,
		       struct fact *fact)
{
	const struct fact_layout *layout = &layouts[fact->type];
	const char *name = profile_text(profile, field->name);

	for (size_t i = 0; i < layout->member_count; i++) {
		if (layout->members[i].type == field->type &&
		    strcmp(layout->members[i].name, name) == 0) {
			store(fact, &layout->members[i], field->value);
			return;
		}
	}
}

struct fact fact_of_event(const struct profile *profile, const struct event *event)
{
	struct fact fact;

	memset(&fact, 0,
	       sizeof(fact)); /* an initializer need clear only the union's first member */
	fact.type = type_of(profile, event);
	for (size_t i = 0; i < event->field_count; i++)
		read_field(profile, &event->fields[i], &fact);
	if (fact.type == FACT_WAIT)
		read_wait(profile, event, &fact.wait);
	return fact;
}

bool is_statement_field(const struct profile *profile, const struct event *event,
			const struct event_field *field)
{
	struct slice name = profile_string(profile, field->name);

	return event->kind == EVENT_FACT && field->type == FIELD_TEXT &&
	       (slice_is(name, STATEMENT_FIELD) || slice_is(name, LAST_STATEMENT_FIELD));
}
