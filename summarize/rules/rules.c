#include "summarize/rules/rules.h"

#include <assert.h>
#include <fcntl.h>

#include "base/embed.h"
#include "samples/label.h"
#include "summarize/rules/rules_file.h"

EMBED_FILE(glibc_rules, "summarize/rules/glibc.rules")
EMBED_FILE(libstdcxx_rules, "summarize/rules/libstdc++.rules")
EMBED_FILE(mysql_rules, "summarize/rules/mysql.rules")
EMBED_FILE(mariadb_rules, "summarize/rules/mariadb.rules")
EMBED_FILE(postgresql_rules, "summarize/rules/postgresql.rules")
EMBED_FILE(go_rules, "summarize/rules/go.rules")
EMBED_FILE(jvm_rules, "summarize/rules/jvm.rules")
EMBED_FILE(libuv_rules, "summarize/rules/libuv.rules")
EMBED_FILE(mongodb_rules, "summarize/rules/mongodb.rules")
EMBED_FILE(nginx_rules, "summarize/rules/nginx.rules")
EMBED_FILE(redis_rules, "summarize/rules/redis.rules")
EMBED_FILE(rust_rules, "summarize/rules/rust.rules")
EMBED_FILE(python_rules, "summarize/rules/python.rules")

#define MAX_RULES_SIZE MIB
#define FOLDED_ROLES (ROLE_WAIT | ROLE_LOCK | ROLE_WRAPPER)

/* What the patterns say of one name. */
struct name_facts {
	bool known;
	uint8_t roles;
	uint32_t first_match, match_count; /* a run in rules.matches */
};

struct judged_stack {
	bool known;
	struct judgement verdict;
};

struct rules {
	struct profile *profile;
	struct rule_set set;
	bool has_shipped;
	struct labeler labeler;
	VEC(string_id) interpreted_names; /* by frame */
	VEC(struct name_facts) by_label;
	VEC(uint32_t) matches; /* patterns */
	VEC(struct judged_stack) by_stack;
};

struct rules *rules_create(struct profile *profile)
{
	struct rules *rules = must_alloc(1, sizeof(*rules));

	*rules = (struct rules){ .profile = profile,
				 .labeler = { .profile = profile, .style = FRAMES_FUNCTION } };
	return rules;
}

void rules_forget_ids(struct rules *rules)
{
	labeler_deinit(&rules->labeler);
	rules->labeler = (struct labeler){ .profile = rules->profile, .style = FRAMES_FUNCTION };
	VEC_FREE(&rules->interpreted_names);
	VEC_FREE(&rules->by_label);
	VEC_FREE(&rules->matches);
	VEC_FREE(&rules->by_stack);
}

void rules_destroy(struct rules *rules)
{
	if (!rules)
		return;
	rule_set_deinit(&rules->set);
	rules_forget_ids(rules);
	free(rules);
}

int rules_add_text(struct rules *rules, const char *name, struct slice text, struct error *err)
{
	assert(!rules->has_shipped);
	return rule_set_parse(&rules->set, name, text, err);
}

int rules_add_file(struct rules *rules, const char *path, struct error *err)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	int rc = buf_read_file(&text, AT_FDCWD, path, MAX_RULES_SIZE);

	if (rc < 0)
		return error_system(err, -rc, "cannot read the rules in %s", path);
	return rules_add_text(rules, path, buf_slice(&text), err);
}

static void add_shipped(struct rules *rules)
{
	if (rules->has_shipped)
		return;

	const struct slice texts[] = { mysql_rules(),  mariadb_rules(), postgresql_rules(),
				       python_rules(), go_rules(),	jvm_rules(),
				       libuv_rules(),  mongodb_rules(), nginx_rules(),
				       redis_rules(),  rust_rules(),	libstdcxx_rules(),
				       glibc_rules() };
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		if (rules_add_text(rules, "rules/", texts[i], &err) < 0)
			abort();
	rules->has_shipped = true;
}

static struct name_facts facts_of_name(struct rules *rules, string_id label)
{
	const struct rule_set *set = &rules->set;
	struct name_facts *facts = VEC_SLOT(&rules->by_label, label);

	if (facts->known)
		return *facts;
	add_shipped(rules);
	*facts = (struct name_facts){ .known = true, .first_match = rules->matches.len };

	struct slice name = profile_string(rules->profile, label), public_name = name;
	/* glibc's debug information calls some functions by the alias that it uses inside. */
	bool is_alias = slice_take(&public_name, "__GI_");

	for (uint32_t i = 0; i < interner_count(&set->patterns); i++) {
		struct slice pattern = interned(&set->patterns, i);

		if (!rule_pattern_matches(pattern, name) &&
		    !(is_alias && rule_pattern_matches(pattern, public_name)))
			continue;
		VEC_PUSH(&rules->matches, i);
		facts->match_count++;
		facts->roles |= i < set->roles.len ? set->roles.items[i] : 0;
	}
	return *facts;
}

/* A Python function is matched as FILE:FUNCTION, since it may well be called "poll" or "main". */
static string_id name_for_rules(struct rules *rules, frame_id id)
{
	struct profile *p = rules->profile;
	const struct frame *frame = profile_frame(p, id);

	if (!(frame->flags & FRAME_INTERPRETED))
		return frame_label(&rules->labeler, id);

	string_id *name = VEC_SLOT(&rules->interpreted_names, id);

	if (!*name) {
		AUTO_FREE char *text = must_format(
			"%.*s:%s", SLICE_ARGS(slice_basename(profile_string(p, frame->file))),
			profile_text(p, frame->name));

		*name = profile_add_text(p, text);
	}
	return *name;
}

static struct name_facts facts_of(struct rules *rules, frame_id frame)
{
	struct name_facts facts = facts_of_name(rules, name_for_rules(rules, frame));

	if (profile_frame(rules->profile, frame)->flags & FRAME_OF_INTERPRETER)
		facts.roles |= ROLE_WRAPPER;
	return facts;
}

unsigned rules_frame_roles(struct rules *rules, frame_id frame)
{
	return facts_of(rules, frame).roles;
}

static bool has_match(const struct rules *rules, struct name_facts facts, uint32_t pattern)
{
	for (uint32_t i = 0; i < facts.match_count; i++)
		if (rules->matches.items[facts.first_match + i] == pattern)
			return true;
	return false;
}

/* A stack without the kernel's frames on top and the labels of --group-by below. */
struct code_frames {
	const frame_id *frames;
	uint32_t begin, end;
	uint32_t past_wait; /* the first that is neither a wait, a wrapper, nor inside one */
	unsigned wait_roles;
};

static struct code_frames code_frames_of(struct rules *rules, stack_id id)
{
	const struct profile *p = rules->profile;
	struct stack stack = profile_stack(p, id);
	struct code_frames code = { .frames = stack.frames, .begin = 0, .end = stack.depth };

	while (code.end && (profile_frame(p, code.frames[code.end - 1])->flags & FRAME_SYNTHETIC))
		code.end--;
	while (code.begin < code.end &&
	       (profile_frame(p, code.frames[code.begin])->flags & FRAME_KERNEL))
		code.begin++;
	code.past_wait = code.begin;
	for (uint32_t i = code.begin; i < code.end; i++) {
		unsigned all_roles = rules_frame_roles(rules, code.frames[i]);
		unsigned roles = all_roles & FOLDED_ROLES;

		/* Nameless and omitted frames may lie inside a wait. */
		if ((roles & ~ROLE_WRAPPER) || (roles && i == code.past_wait))
			code.past_wait = i + 1;
		else if (!roles && !(all_roles & ROLE_OMIT) &&
			 profile_frame(p, code.frames[i])->name)
			break;
		code.wait_roles |= roles & ~ROLE_WRAPPER;
	}
	return code;
}

/* Bit n of `reached` says that the frames so far can be the chain's first n links. */
static uint32_t pass_gaps(const uint32_t *links, uint32_t count, uint32_t reached)
{
	for (uint32_t i = 0; i < count; i++)
		if (links[i] == ANY_FRAMES && (reached & 1U << i))
			reached |= 2U << i;
	return reached;
}

static bool passes_module(struct rules *rules, const struct code_frames *code, uint32_t pattern)
{
	const struct profile *p = rules->profile;

	for (uint32_t i = code->begin; i < code->end; i++) {
		string_id path = profile_module(p, profile_frame(p, code->frames[i])->module)->path;

		if (path && rule_pattern_matches(interned(&rules->set.patterns, pattern),
						 slice_basename(profile_string(p, path))))
			return true;
	}
	return false;
}

static bool chain_matches(struct rules *rules, const struct chain *chain,
			  const struct code_frames *code)
{
	const uint32_t *links = &rules->set.links.items[chain->first_link];
	uint32_t count = chain->link_count, reached = pass_gaps(links, count, 1);

	for (uint32_t i = code->begin; i < code->end && reached && !(reached >> count); i++) {
		struct name_facts facts = facts_of(rules, code->frames[i]);
		uint32_t next = i < code->past_wait || (facts.roles & FOLDED_ROLES) ? reached : 0;

		/* A link takes one frame, or several in a row. */
		for (uint32_t link = 0; link < count; link++)
			if ((reached & 3U << link) &&
			    (links[link] == ANY_FRAMES || has_match(rules, facts, links[link])))
				next |= 2U << link;
		reached = pass_gaps(links, count, next);
	}
	return reached >> count &&
	       (!chain->module_plus_one || passes_module(rules, code, chain->module_plus_one - 1));
}

static enum idleness idleness_of(struct rules *rules, const struct code_frames *code)
{
	bool is_in_lock = code->wait_roles & ROLE_LOCK;

	VEC_FOR_EACH (chain, &rules->set.idle)
		if ((!is_in_lock || chain->is_parked || chain->result == NOT_IDLE) &&
		    chain_matches(rules, chain, code))
			return chain->result;
	return NOT_IDLE;
}

static bool is_blocked(struct rules *rules, const struct code_frames *code)
{
	VEC_FOR_EACH (chain, &rules->set.blocked)
		if (chain_matches(rules, chain, code))
			return true;
	return code->wait_roles & ROLE_LOCK;
}

/*
 * A library's frame without a name starts the thread only if no other code lies outside it: the
 * same label further in is a callback's caller, or a function that the program has called.
 */
static uint32_t find_startup(struct rules *rules, const struct code_frames *code)
{
	uint32_t startup = code->end;
	bool passed_code = false;

	for (uint32_t i = code->end; i-- > code->past_wait;) {
		const struct frame *frame = profile_frame(rules->profile, code->frames[i]);
		unsigned roles = rules_frame_roles(rules, code->frames[i]);

		if ((roles & ROLE_STARTUP) && (frame->name || !passed_code)) {
			startup = i;
			passed_code = false;
		} else if (!(roles & FOLDED_ROLES)) {
			if (frame->name)
				break;
			passed_code |= frame->module != 0;
		}
	}
	return startup;
}

static struct judgement judge(struct rules *rules, stack_id stack)
{
	struct code_frames code = code_frames_of(rules, stack);
	struct judgement verdict = { .first = code.past_wait,
				     .end = find_startup(rules, &code),
				     .waits = code.wait_roles != 0 };

	if (verdict.waits)
		verdict.idleness = idleness_of(rules, &code);
	verdict.is_blocked = verdict.waits && !verdict.idleness && is_blocked(rules, &code);
	/* Where all would be folded, the frames on both sides of the fold stay. */
	if (verdict.first == verdict.end) {
		verdict.first -= verdict.first > 0;
		while (verdict.first > code.begin &&
		       (rules_frame_roles(rules, code.frames[verdict.first]) & ROLE_WRAPPER))
			verdict.first--;
		verdict.end += verdict.end < code.end;
	}
	return verdict;
}

struct judgement rules_judge(struct rules *rules, stack_id stack)
{
	struct judged_stack *judged = VEC_SLOT(&rules->by_stack, stack);

	if (!judged->known)
		*judged = (struct judged_stack){ .known = true, .verdict = judge(rules, stack) };
	return judged->verdict;
}

static const char *advice_for(struct rules *rules, stack_id stack, bool is_asleep)
{
	struct code_frames code = code_frames_of(rules, stack);

	add_shipped(rules);
	VEC_FOR_EACH (chain, &rules->set.advice)
		if ((is_asleep || !chain->needs_sleep) && chain_matches(rules, chain, &code))
			return interned(&rules->set.advice_texts, chain->result).ptr;
	return NULL;
}

const char *rules_advice(struct rules *rules, stack_id stack)
{
	return advice_for(rules, stack, false);
}

const char *rules_advice_for_sleeper(struct rules *rules, stack_id stack)
{
	return advice_for(rules, stack, true);
}

/* A core has no names of threads, and a worker that exits as it is read has another reason. */
bool is_kernel_worker(const struct profile *p, const struct sample *sample)
{
	struct stack stack = profile_stack(p, sample->stack);

	return stack.end == STACK_UNREAD &&
	       (slice_is(profile_string(p, stack.reason), REASON_KERNEL_ONLY) ||
		slice_starts_with(profile_string(p, profile_thread(p, sample->thread)->name),
				  "iou-"));
}

enum idleness rules_idleness(struct rules *rules, const struct sample *sample)
{
	if (profile_stack(rules->profile, sample->stack).end != STACK_UNREAD)
		return rules_judge(rules, sample->stack).idleness;

	bool works = sample->state == STATE_RUNNING || sample->state == STATE_RUNNABLE ||
		     sample->state == STATE_DISK;

	return !works && is_kernel_worker(rules->profile, sample) ? IDLE_BACKGROUND : NOT_IDLE;
}
