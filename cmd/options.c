#include "cmd/options.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/output.h"

#define HELP_COLUMN 30
#define HELP_WIDTH 80

struct parser {
	char **next; /* in argv */
	char **end;
	const struct option_set *sets;
	struct error *err;
};

int set_flag(void *field, const char *value, struct error *err)
{
	*(bool *)field = true;
	return 0;
}

int set_text(void *field, const char *value, struct error *err)
{
	*(const char **)field = value;
	return *value ? 0 : error_set(err, EINVAL, "the value is empty");
}

int add_text(void *field, const char *value, struct error *err)
{
	struct texts *texts = field;

	VEC_PUSH(&texts->list, value);
	return set_text(&value, value, err);
}

static int set_number(uint32_t *field, const char *value, uint32_t least, struct error *err)
{
	struct slice rest = slice_of(value);
	uint64_t number;

	if (!slice_take_decimal(&rest, &number) || rest.len || number < least || number > INT32_MAX)
		return error_set(err, EINVAL, "'%s' is not a whole number from %u to %d", value,
				 least, INT32_MAX);
	*field = number;
	return 0;
}

int set_count(void *field, const char *value, struct error *err)
{
	return set_number(field, value, 0, err);
}

int set_positive(void *field, const char *value, struct error *err)
{
	return set_number(field, value, 1, err);
}

int set_duration(void *field, const char *value, struct error *err)
{
	if (!duration_parse(value, field))
		return error_set(
			err, EINVAL,
			"'%s' is not a number of seconds, or a duration such as 500ms, 30s or 5m",
			value);
	return 0;
}

int set_positive_duration(void *field, const char *value, struct error *err)
{
	int rc = set_duration(field, value, err);

	if (rc == 0 && *(int64_t *)field <= 0)
		return error_set(err, EINVAL, "'%s' is no time at all", value);
	return rc;
}

void arguments_deinit(struct arguments *arguments)
{
	VEC_FREE(&arguments->words);
}

const struct option_spec *option_in_group(const struct option_group *group, const char *name)
{
	const struct option_spec *spec = group->specs;

	while (spec->name && strcmp(spec->name, name) != 0)
		spec++;
	return spec->name ? spec : NULL;
}

static bool needs_value(const struct option_spec *spec)
{
	return spec->value_name && spec->value_name[0] != '[';
}

static void add_wrapped(struct buf *out, size_t line_start, struct slice text)
{
	for (struct slice word; (word = slice_take_word(&text)).len;) {
		if (out->len - line_start + 1 + word.len > HELP_WIDTH) {
			buf_add_char(out, '\n');
			line_start = out->len;
		}
		do
			buf_add_char(out, ' ');
		while (out->len - line_start < HELP_COLUMN);
		buf_add_slice(out, word);
	}
	buf_add_char(out, '\n');
}

static void add_option_help(struct buf *out, const struct option_spec *spec)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	size_t line_start = out->len;

	if (spec->letter)
		buf_format(out, "  -%c, --%s", spec->letter, spec->name);
	else
		buf_format(out, "      --%s", spec->name);
	if (spec->value_name)
		buf_format(out, "%s%s", needs_value(spec) ? " " : "", spec->value_name);
	buf_format(&text, "%s ", spec->help);
	if (spec->add_choices)
		spec->add_choices(&text);
	add_wrapped(out, line_start, buf_slice(&text));
}

static void add_help(struct buf *out, const char *usage, const struct option_set *sets)
{
	buf_add_text(out, usage);
	for (const struct option_set *set = sets; set->group; set++) {
		if (set->group->title)
			buf_format(out, "\n%s:\n", set->group->title);
		for (const struct option_spec *spec = set->group->specs; spec->name; spec++)
			if (spec->set)
				add_option_help(out, spec);
	}
	buf_add_char(out, '\n');
	add_option_help(out, &(struct option_spec){ "help", 'h', .help = "show this text" });
	add_option_help(out, &(struct option_spec){ "version", .help = "show the version" });
}

/* By its name, or by its letter if that is not 0. */
static const struct option_spec *find(const struct parser *parser, struct slice name, char letter,
				      void **field)
{
	for (const struct option_set *set = parser->sets; set->group; set++) {
		for (const struct option_spec *spec = set->group->specs; spec->name; spec++) {
			if (letter ? spec->letter == letter : slice_is(name, spec->name)) {
				*field = (char *)set->settings + spec->offset;
				return spec;
			}
		}
	}
	return NULL;
}

static int apply(struct parser *parser, const struct option_spec *spec, void *field,
		 const char *value)
{
	int rc;

	if (!value && needs_value(spec) && parser->next < parser->end)
		value = *parser->next++;
	if (!spec->set)
		rc = error_set(parser->err, EINVAL, "%s", spec->help);
	else if (!value && needs_value(spec))
		rc = error_set(parser->err, EINVAL, "needs a value (%s)", spec->value_name);
	else if (value && !spec->value_name)
		rc = error_set(parser->err, EINVAL, "takes no value");
	else
		rc = spec->set(field, value, parser->err);
	if (rc < 0 && spec->letter)
		return error_prefix(parser->err, rc, "-%c/--%s", spec->letter, spec->name);
	return rc < 0 ? error_prefix(parser->err, rc, "--%s", spec->name) : 0;
}

static int parse_long(struct parser *parser, const char *text)
{
	const char *equals = strchrnul(text, '=');
	struct slice name = slice_between(text, equals);
	void *field;
	const struct option_spec *spec = find(parser, name, 0, &field);

	if (!spec)
		return error_set(parser->err, EINVAL, "unknown option --%.*s", SLICE_ARGS(name));
	return apply(parser, spec, field, *equals ? equals + 1 : NULL);
}

static int parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		void *field;
		const struct option_spec *spec = find(parser, slice_of(""), *letters, &field);

		if (!spec)
			return error_set(parser->err, EINVAL, "unknown option -%c", *letters);
		if (needs_value(spec))
			return apply(parser, spec, field, letters[1] ? letters + 1 : NULL);

		int rc = apply(parser, spec, field, NULL);

		if (rc < 0)
			return rc;
	}
	return 0;
}

static bool answer_help_or_version(const char *word, const char *usage,
				   const struct option_set *sets)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };

	if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
		add_help(&text, usage, sets);
	else if (strcmp(word, "--version") == 0)
		buf_add_text(&text, "stackpmp " VERSION "\n");
	write_fully(STDOUT_FILENO, text.data, text.len);
	return text.len > 0;
}

int options_parse(int argc, char **argv, const char *usage, const struct option_set *sets,
		  struct arguments *arguments, struct error *err)
{
	struct parser parser = { .next = argv + 1, .end = argv + argc, .sets = sets, .err = err };
	int rc = 0;

	while (rc == 0 && parser.next < parser.end) {
		char *word = *parser.next++;

		if (strcmp(word, "--") == 0) {
			arguments->after_dashes = parser.end - parser.next;
			arguments->command = parser.next;
			while (parser.next < parser.end)
				VEC_PUSH(&arguments->words, *parser.next++);
		} else if (word[0] != '-' || !word[1]) {
			VEC_PUSH(&arguments->words, word);
		} else if (answer_help_or_version(word, usage, sets)) {
			rc = OPTIONS_ANSWERED;
		} else {
			rc = word[1] == '-' ? parse_long(&parser, word + 2)
					    : parse_letters(&parser, word + 1);
		}
	}
	return rc;
}
