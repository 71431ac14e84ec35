#include "summarize/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
	pcre2_code *code;
	pcre2_match_data *match;
	char *source;
	bool has_failed;
};

/* They belong to the process, so that no user of a pattern can lose a failure on its way up. */
static pcre2_match_context *limits;
static uint32_t most_steps;
static struct error failure; /* its message is empty while there is none */

void patterns_deinit(struct patterns *patterns)
{
	VEC_FOR_EACH (pattern, &patterns->list) {
		pcre2_match_data_free((*pattern)->match);
		pcre2_code_free((*pattern)->code);
		free((*pattern)->source);
		free(*pattern);
	}
	VEC_FREE(&patterns->list);
}

int patterns_add(struct patterns *patterns, struct slice source, struct error *err)
{
	PCRE2_UCHAR problem[256];
	PCRE2_SIZE offset;
	int code;
	pcre2_code *compiled =
		pcre2_compile((PCRE2_SPTR)source.ptr, source.len, 0, &code, &offset, NULL);

	if (!compiled) {
		pcre2_get_error_message(code, problem, sizeof(problem));
		return error_set(err, EINVAL, "bad pattern '%.*s': %s at offset %zu",
				 SLICE_ARGS(source), (const char *)problem, offset);
	}

	struct pattern *pattern = must_alloc(1, sizeof(*pattern));

	*pattern = (struct pattern){ .code = compiled,
				     .match = pcre2_match_data_create(1, NULL),
				     .source = must_strndup(source.ptr, source.len) };
	if (!pattern->match)
		out_of_memory();
	VEC_PUSH(&patterns->list, pattern);
	return 0;
}

static const char *end_of_item(const char *at)
{
	for (char closer = '\0'; *at && (closer || *at != ','); at++) {
		if (*at == '\\' && at[1])
			at++;
		else if (*at == closer)
			closer = '\0';
		else if (!closer && (*at == '[' || *at == '{'))
			closer = *at == '[' ? ']' : '}';
	}
	return at;
}

int patterns_add_list(struct patterns *patterns, const char *list, struct error *err)
{
	size_t before = patterns->list.len;

	for (const char *at = list; *at; at += *at == ',') {
		struct slice item = slice_between(at, end_of_item(at));

		at = slice_end(item);
		item = slice_trim(item);

		int rc = item.len ? patterns_add(patterns,
						 slice_is(item, "*") ? slice_of("") : item, err)
				  : 0;

		if (rc < 0)
			return rc;
	}
	return patterns->list.len > before
		       ? 0
		       : error_set(err, EINVAL, "the list of patterns is empty");
}

void patterns_limit_work(uint32_t steps)
{
	if (!limits && !(limits = pcre2_match_context_create(NULL)))
		out_of_memory();
	pcre2_set_match_limit(limits, steps);
	most_steps = steps;
}

static void note_failure(struct pattern *pattern, int code)
{
	PCRE2_UCHAR problem[256];

	pattern->has_failed = true;
	if (!most_steps)
		pcre2_config(PCRE2_CONFIG_MATCHLIMIT, &most_steps);
	pcre2_get_error_message(code, problem, sizeof(problem));
	if (code == PCRE2_ERROR_MATCHLIMIT)
		error_set(
			&failure, EINVAL,
			"a pattern needs more than %u steps for one name; write a simpler one than '%s'",
			most_steps, pattern->source);
	else
		error_set(&failure, EINVAL, "cannot match '%s': %s", pattern->source,
			  (const char *)problem);
}

bool patterns_match(const struct patterns *patterns, struct slice text)
{
	VEC_FOR_EACH (pattern, &patterns->list) {
		if ((*pattern)->has_failed)
			continue;

		int rc = pcre2_match((*pattern)->code, (PCRE2_SPTR)text.ptr, text.len, 0, 0,
				     (*pattern)->match, limits);

		if (rc >= 0)
			return true;
		if (rc != PCRE2_ERROR_NOMATCH)
			note_failure(*pattern, rc);
	}
	return false;
}

bool patterns_have_failed(void)
{
	return failure.message[0];
}

int patterns_take_failure(struct error *err)
{
	if (!patterns_have_failed())
		return 0;
	*err = failure;
	failure.message[0] = '\0';
	return -EINVAL;
}
