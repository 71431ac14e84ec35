#include "summarize/rules/rules_file.h"

#define UTF8_BOM "\xef\xbb\xbf"

struct parser {
	struct rule_set *set;
	struct error *err;
	bool has_advice;
	uint32_t advice; /* that a `when` belongs to */
	uint32_t module_plus_one;
};

void rule_set_deinit(struct rule_set *set)
{
	interner_deinit(&set->patterns);
	VEC_FREE(&set->roles);
	VEC_FREE(&set->links);
	VEC_FREE(&set->idle);
	VEC_FREE(&set->blocked);
	VEC_FREE(&set->advice);
	interner_deinit(&set->advice_texts);
}

bool rule_pattern_matches(struct slice pattern, struct slice name)
{
	size_t at = 0, after_star = 0, star_took = 0;

	for (size_t i = 0; i < name.len;) {
		if (at < pattern.len && pattern.ptr[at] == '*') {
			after_star = ++at;
			star_took = i;
		} else if (at < pattern.len &&
			   (pattern.ptr[at] == '?' || pattern.ptr[at] == name.ptr[i])) {
			at++;
			i++;
		} else if (after_star) {
			at = after_star;
			i = ++star_took;
		} else {
			return false;
		}
	}
	while (at < pattern.len && pattern.ptr[at] == '*')
		at++;
	return at == pattern.len;
}

static int parse_names(struct parser *p, struct slice rest, enum frame_role role)
{
	if (!rest.len)
		return error_set(p->err, EINVAL, "a function's name is missing");
	for (struct slice name; (name = slice_take_word(&rest)).len;) {
		uint32_t pattern = intern(&p->set->patterns, name.ptr, name.len);

		*VEC_SLOT(&p->set->roles, pattern) |= role;
	}
	return 0;
}

/*
 * Takes a name or a "<", which needs no blanks around it. Short names have no template arguments,
 * so only an operator has that character in its name: operator<, <<, <=, <<= or <=>.
 */
static struct slice take_chain_word(struct slice *rest)
{
	struct slice word = slice_take_word(rest);
	const char *end = slice_end(word), *at = word.len ? memchr(word.ptr, '<', word.len) : NULL;

	if (at && slice_ends_with(slice_between(word.ptr, at), "operator")) {
		while (at < end && (*at == '<' || *at == '=' || *at == '>'))
			at++;
		/* In operator<<caller, the last one is the separator. */
		if (at < end && at[-1] == '<' && *at != '*' && at[-2] != 'r')
			at--;
		else
			at = memchr(at, '<', end - at);
	}
	if (!at)
		return word;
	at += at == word.ptr;
	*rest = slice_between(at, rest->len ? slice_end(*rest) : end);
	return slice_between(word.ptr, at);
}

static int parse_chain(struct parser *p, struct slice rest, struct chain *chain)
{
	struct rule_set *set = p->set;

	chain->first_link = set->links.len;
	chain->module_plus_one = p->module_plus_one;
	for (;;) {
		struct slice name = take_chain_word(&rest), separator = take_chain_word(&rest);

		if (!name.len || slice_is(name, "<"))
			return error_set(p->err, EINVAL, "a function's name is missing");
		if (++chain->link_count > MAX_CHAIN_LINKS)
			return error_set(p->err, EINVAL, "a chain has at most %d names",
					 MAX_CHAIN_LINKS);
		VEC_PUSH(&set->links, slice_is(name, "...")
					      ? ANY_FRAMES
					      : intern(&set->patterns, name.ptr, name.len));
		if (!separator.len)
			return 0;
		if (!slice_is(separator, "<"))
			return error_set(p->err, EINVAL, "expected ' < ' before '%.*s'",
					 SLICE_ARGS(separator));
	}
}

static int parse_idle(struct parser *p, struct slice rest)
{
	static const char *const kinds[] = { [NOT_IDLE] = "never",
					     [IDLE_CONNECTION] = "connection",
					     [IDLE_BACKGROUND] = "background" };
	struct slice kind = slice_take_word(&rest);
	struct chain chain = { .is_parked = slice_is(kind, "parked") };

	if (chain.is_parked)
		kind = slice_of(kinds[IDLE_BACKGROUND]);
	while (!slice_is(kind, kinds[chain.result]))
		if (++chain.result == ARRAY_LEN(kinds))
			return error_set(
				p->err, EINVAL,
				"'idle' is followed by connection, background, parked or never");

	int rc = parse_chain(p, rest, &chain);

	if (rc == 0)
		VEC_PUSH(&p->set->idle, chain);
	return rc;
}

static int parse_blocked(struct parser *p, struct slice rest)
{
	struct chain chain = { 0 };
	int rc = parse_chain(p, rest, &chain);

	if (rc == 0)
		VEC_PUSH(&p->set->blocked, chain);
	return rc;
}

static int parse_advice(struct parser *p, struct slice text)
{
	if (!text.len)
		return error_set(p->err, EINVAL, "the text of the advice is missing");
	p->advice = intern(&p->set->advice_texts, text.ptr, text.len);
	p->has_advice = true;
	return 0;
}

static int parse_when(struct parser *p, struct slice rest)
{
	struct chain chain = { .result = p->advice };

	if (!p->has_advice)
		return error_set(p->err, EINVAL, "'when' needs an 'advice' line before it");

	struct slice after = rest, word = slice_take_word(&after);

	/* Alone or before a separator, it is a function's name. */
	after = slice_trim(after);
	chain.needs_sleep = slice_is(word, "asleep") && after.len && after.ptr[0] != '<';
	if (chain.needs_sleep)
		rest = after;

	int rc = parse_chain(p, rest, &chain);

	if (rc == 0)
		VEC_PUSH(&p->set->advice, chain);
	return rc;
}

static int parse_module(struct parser *p, struct slice rest)
{
	struct slice name = slice_take_word(&rest);

	if (!name.len || slice_trim(rest).len)
		return error_set(p->err, EINVAL, "'module' is followed by one file's name");
	p->module_plus_one = intern(&p->set->patterns, name.ptr, name.len) + 1;
	return 0;
}

static int parse_line(struct parser *p, struct slice line)
{
	static const struct {
		const char *keyword;
		enum frame_role role;
	} roles[] = { { "wait", ROLE_WAIT },
		      { "lock", ROLE_LOCK },
		      { "wrapper", ROLE_WRAPPER },
		      { "startup", ROLE_STARTUP },
		      { "omit", ROLE_OMIT } };
	struct slice keyword = slice_take_word(&line), rest = slice_trim(line);

	if (!keyword.len || keyword.ptr[0] == '#')
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(roles); i++)
		if (slice_is(keyword, roles[i].keyword))
			return parse_names(p, rest, roles[i].role);
	if (slice_is(keyword, "idle"))
		return parse_idle(p, rest);
	if (slice_is(keyword, "blocked"))
		return parse_blocked(p, rest);
	if (slice_is(keyword, "advice"))
		return parse_advice(p, rest);
	if (slice_is(keyword, "when"))
		return parse_when(p, rest);
	if (slice_is(keyword, "module"))
		return parse_module(p, rest);
	return error_set(
		p->err, EINVAL,
		"unknown rule '%.*s'; choose among wait, lock, wrapper, startup, omit, idle, blocked, advice, when and module",
		(int)MIN(keyword.len, 40), keyword.ptr);
}

int rule_set_parse(struct rule_set *set, const char *name, struct slice text, struct error *err)
{
	struct parser parser = { .set = set, .err = err };

	for (size_t number = 1; text.len; number++) {
		struct slice line = slice_take_until(&text, '\n');

		slice_take(&line, UTF8_BOM); /* on any line, because files get concatenated */

		int rc = parse_line(&parser, slice_trim(line));

		if (rc < 0)
			return error_prefix(err, rc, "%s:%zu", name, number);
	}
	return 0;
}
