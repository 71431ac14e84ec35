#include "capture/bpf/probes/probe.h"

#include <ctype.h>

#define MAX_ARG 31

static char *copy_of(struct slice text)
{
	return must_strndup(text.ptr, text.len);
}

static void probe_deinit(struct probe *probe)
{
	for (struct probe_field *field = probe->fields; field < probe->fields + MAX_FIELDS;
	     field++) {
		VEC_FOR_EACH (name, &field->names)
			free(name->name);
		VEC_FREE(&field->names);
		free(field->name);
		free(field->variable);
		free(field->accessor);
	}
	free(probe->pattern);
	free(probe->end_pattern);
	free(probe->provider);
	free(probe->library);
}

void probes_deinit(struct probes *probes)
{
	VEC_FOR_EACH (probe, &probes->list)
		probe_deinit(probe);
	VEC_FREE(&probes->list);
}

static bool take_integer(struct slice *text, int64_t *value)
{
	bool is_negative = slice_take(text, "-");
	uint64_t magnitude;

	if (!(slice_starts_with(*text, "0x") ? slice_take_hex : slice_take_decimal)(text,
										    &magnitude))
		return false;
	*value = (int64_t)(is_negative ? -magnitude : magnitude);
	return true;
}

/* "0=start,1=end" */
static bool parse_value_names(struct slice text, struct probe_field *field)
{
	while (text.len) {
		struct slice item = slice_take_until(&text, ',');
		int64_t value;

		if (!take_integer(&item, &value) || !slice_take(&item, "=") || !item.len)
			return false;
		VEC_PUSH(&field->names, { .value = value, .name = copy_of(item) });
	}
	return true;
}

static bool parse_type(struct slice text, struct probe_field *field)
{
	static const char *const names[] = { [VALUE_INT] = "int",
					     [VALUE_INT32] = "int32",
					     [VALUE_HEX] = "hex",
					     [VALUE_STR] = "str" };

	for (field->type = 0; field->type < ARRAY_LEN(names); field->type++)
		if (slice_is(text, names[field->type]))
			return true;
	field->type = VALUE_INT;
	return text.len && parse_value_names(text, field);
}

/* "command=Query" or "command=3" */
static bool parse_condition(struct slice text, const struct probe *probe, struct probe_field *field)
{
	struct slice name = slice_take_until(&text, '=');
	const struct probe_field *other = probe->fields;

	while (other < field && !slice_is(name, other->name))
		other++;
	if (other == field || other->type == VALUE_STR)
		return false;
	field->has_condition = true;
	field->condition_field = other - probe->fields;
	VEC_FOR_EACH (named, &other->names) {
		field->condition_value = named->value;
		if (slice_is(text, named->name))
			return true;
	}
	return take_integer(&text, &field->condition_value) && !text.len;
}

static size_t identifier_len(struct slice text)
{
	size_t len = 0;

	while (len < text.len && (isalnum((uint8_t)text.ptr[len]) || text.ptr[len] == '_'))
		len++;
	return len;
}

/* NULL if the text does not begin with a symbol's name. */
static char *take_symbol(struct slice *text)
{
	struct slice name = { text->ptr, identifier_len(*text) };

	if (!name.len || isdigit((uint8_t)name.ptr[0]))
		return NULL;
	*text = slice_between(slice_end(name), slice_end(*text));
	return copy_of(name);
}

static bool parse_source(struct slice text, struct probe_field *field)
{
	uint64_t arg = 0;

	if (slice_take(&text, "*") ? !(field->variable = take_symbol(&text))
				   : !slice_take(&text, "arg") ||
					     !slice_take_decimal(&text, &arg) || arg > MAX_ARG)
		return false;
	field->arg = arg;
	while (field->step_count < MAX_FIELD_STEPS && slice_take(&text, "->")) {
		int64_t offset = 0;

		if (!field->step_count && (field->accessor = take_symbol(&text))
			    ? !slice_take(&text, "()")
			    : !take_integer(&text, &offset) || offset != (int32_t)offset)
			return false;
		field->steps[field->step_count++] = (int32_t)offset;
	}
	return !text.len;
}

/* The length of the NAME in "NAME=...", or 0. */
static size_t field_name_len(struct slice word)
{
	size_t len = identifier_len(word);

	return len < word.len && word.ptr[len] == '=' ? len : 0;
}

static int add_field(struct probe *probe, struct slice word, struct error *err)
{
	struct slice condition = word, text = slice_take_until(&condition, '?');
	unsigned text_count = 0;

	if (probe->field_count == MAX_FIELDS)
		return error_set(err, EINVAL, "a probe has at most %d fields", MAX_FIELDS);

	struct probe_field *field = &probe->fields[probe->field_count++];
	bool has_type = memchr(text.ptr, ':', text.len), has_condition = text.len < word.len;

	field->name = copy_of(slice_take_until(&text, '='));
	if (!field_name_len(word) || !parse_source(slice_take_until(&text, ':'), field))
		return error_set(err, EINVAL, "'%.*s' is no field, such as query=arg2:str",
				 SLICE_ARGS(word));
	if (has_type && !parse_type(text, field))
		return error_set(
			err, EINVAL,
			"'%.*s' is no type; give int, int32, hex, str or names, as in 0=start,1=end",
			SLICE_ARGS(text));
	if (has_condition && !parse_condition(condition, probe, field))
		return error_set(err, EINVAL, "'%.*s' does not give a value of an earlier field",
				 SLICE_ARGS(condition));
	for (const struct probe_field *other = probe->fields; other <= field; other++) {
		if (other < field && strcmp(other->name, field->name) == 0)
			return error_set(err, EINVAL, "two fields are named %s", field->name);
		text_count += other->type == VALUE_STR;
	}
	if (text_count > MAX_TEXT_FIELDS)
		return error_set(err, EINVAL, "a probe has at most %d text fields",
				 MAX_TEXT_FIELDS);
	return 0;
}

/* Takes "[PROVIDER:]NAME", and returns NAME. */
static char *parse_usdt_name(struct slice text, struct probe *probe)
{
	if (memchr(text.ptr, ':', text.len)) {
		struct slice provider = slice_take_until(&text, ':');

		if (!probe->provider)
			probe->provider = copy_of(provider);
	}
	return copy_of(text);
}

static int parse_place(struct slice text, struct probe *probe, struct error *err)
{
	const char *at = memrchr(text.ptr, '@', text.len);

	if (at) {
		probe->library = copy_of(slice_between(at + 1, slice_end(text)));
		text = slice_between(text.ptr, at);
	}
	if (slice_take(&text, "usdt:")) {
		const char *dots = memmem(text.ptr, text.len, "..", 2);

		probe->kind = dots ? PROBE_USDT_SPAN : PROBE_USDT_INSTANT;
		probe->pattern =
			parse_usdt_name(dots ? slice_between(text.ptr, dots) : text, probe);
		if (dots)
			probe->end_pattern =
				parse_usdt_name(slice_between(dots + 2, slice_end(text)), probe);
	} else {
		probe->pattern = copy_of(text);
	}
	if (!*probe->pattern || (probe->end_pattern && !*probe->end_pattern) ||
	    (at && !*probe->library))
		return error_set(
			err, EINVAL,
			"a name is missing; give FUNCTION[@LIBRARY], usdt:NAME or usdt:BEGIN..END");
	return 0;
}

/* A signature has blanks too, so the place goes on until a word looks like a field. */
static struct slice take_place(struct slice *text)
{
	struct slice place = slice_take_word(text);

	for (;;) {
		struct slice rest = *text, word = slice_take_word(&rest);

		if (!word.len || slice_starts_with(place, "usdt:") ||
		    (slice_starts_with(word, "arg") && word.len > 3 &&
		     isdigit((uint8_t)word.ptr[3])) ||
		    (field_name_len(word) && !slice_starts_with(word, "operator=")))
			return place;
		place = slice_between(place.ptr, slice_end(word));
		*text = rest;
	}
}

int probes_add(struct probes *probes, struct slice text, struct error *err)
{
	struct slice rest = slice_trim(text);
	struct probe probe = { 0 };
	int rc = parse_place(take_place(&rest), &probe, err);

	while (rc == 0 && rest.len)
		rc = add_field(&probe, slice_take_word(&rest), err);
	if (rc < 0) {
		probe_deinit(&probe);
		return error_prefix(err, rc, "in the probe '%.*s'", SLICE_ARGS(text));
	}
	VEC_PUSH(&probes->list, probe);
	return 0;
}
