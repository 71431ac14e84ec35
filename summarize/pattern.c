#include "summarize/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
	pcre2_code *code;
	pcre2_match_data *match;
};

void patterns_deinit(struct patterns *patterns)
{
	VEC_FOR_EACH (pattern, &patterns->list) {
		pcre2_match_data_free((*pattern)->match);
		pcre2_code_free((*pattern)->code);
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

	*pattern = (struct pattern){ .code = compiled, .match = pcre2_match_data_create(1, NULL) };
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

static struct {
	pcre2_match_context *context;
	void (*give_up)(void);
} work_limit;

void patterns_limit_work(uint32_t steps, void (*give_up)(void))
{
	if (!work_limit.context && !(work_limit.context = pcre2_match_context_create(NULL)))
		out_of_memory();
	pcre2_set_match_limit(work_limit.context, steps);
	work_limit.give_up = give_up;
}

bool patterns_match(const struct patterns *patterns, struct slice text)
{
	VEC_FOR_EACH (pattern, &patterns->list) {
		int rc = pcre2_match((*pattern)->code, (PCRE2_SPTR)text.ptr, text.len, 0, 0,
				     (*pattern)->match, work_limit.context);

		if (rc >= 0)
			return true;
		if (rc != PCRE2_ERROR_NOMATCH && work_limit.give_up)
			work_limit.give_up();
	}
	return false;
}
