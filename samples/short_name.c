#include "samples/short_name.h"

#include <ctype.h>

#define RUST_HASH_DIGITS 16

struct scan {
	struct slice rest;
	struct buf *out;
	size_t start; /* where the name begins in `out`, after words like "virtual thunk to" */
};

static bool is_word_char(char c)
{
	return isalnum((uint8_t)c) || c == '_' || c == '$' || (uint8_t)c >= 0x80;
}

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static char peek(struct slice s, size_t index)
{
	return index < s.len ? s.ptr[index] : '\0';
}

static struct slice after(struct slice s, size_t count)
{
	return slice_between(s.ptr + MIN(count, s.len), slice_end(s));
}

static bool starts_with_word(struct slice s, const char *word)
{
	return slice_take(&s, word) && !is_word_char(peek(s, 0));
}

static bool starts_with_any(struct slice s, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (starts_with_word(s, words[i]))
			return true;
	return false;
}

/* The length of the symbol that follows the word "operator", or 0. */
static size_t operator_symbol_len(struct slice s)
{
	static const char *const longer[] = {
		"<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "&&",
		"||",  "++",  "--",  "->",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
	};

	/* clang writes operator< with the argument T as operator<<T>. */
	if (slice_starts_with(s, "<<") && is_word_char(peek(s, 2)))
		return 1;
	for (size_t i = 0; i < ARRAY_LEN(longer); i++)
		if (slice_starts_with(s, longer[i]))
			return strlen(longer[i]);
	return is_one_of(peek(s, 0), "<>=!+-*/%&|^~,");
}

/* Of the group that `s` opens with `open`, or all of `s` if it is never closed. */
static size_t group_len(struct slice s, char open, char close)
{
	size_t depth = 0;

	for (size_t i = 0; i < s.len; i++) {
		if (s.ptr[i] == '\'' && peek(s, i + 2) == '\'')
			i += 2;
		else if (s.ptr[i] == open)
			depth++;
		else if (s.ptr[i] == close && --depth == 0)
			return i + 1;
	}
	return s.len;
}

static size_t parens_len(struct slice s)
{
	return group_len(s, '(', ')');
}

/* Of what follows parentheses in a template argument and only looks like a bracket: (N)<(3). */
static size_t comparison_len(struct slice s)
{
	if (slice_starts_with(s, "<<") || slice_starts_with(s, ">="))
		return 2;
	return peek(s, 0) == '<';
}

/* The same as group_len() for <...>, inside which not every angle is a bracket. */
static size_t angles_len(struct slice s)
{
	size_t depth = 0;

	for (size_t i = 0; i < s.len;) {
		char c = s.ptr[i];

		if (c == '(') {
			i += parens_len(after(s, i));
			i += comparison_len(after(s, i));
		} else if (c == 'o' && i && !is_word_char(s.ptr[i - 1]) &&
			   starts_with_word(after(s, i), "operator")) {
			i += strlen("operator");
			i += operator_symbol_len(after(s, i));
		} else if (c == '\'' && peek(s, i + 2) == '\'') {
			i += 3;
		} else if (c == '-' && peek(s, i + 1) == '>') {
			i += 2;
		} else {
			i++;
			depth += c == '<';
			if (c == '>' && --depth == 0)
				return i;
		}
	}
	return s.len;
}

static void skip(struct scan *s, size_t count)
{
	s->rest = after(s->rest, count);
}

static void keep(struct scan *s, size_t count)
{
	buf_add(s->out, s->rest.ptr, MIN(count, s->rest.len));
	skip(s, count);
}

static struct slice kept(const struct scan *s)
{
	return after(buf_slice(s->out), s->start);
}

static char last_kept(const struct scan *s)
{
	return peek(kept(s), kept(s).len - 1);
}

static bool at_component_start(const struct scan *s)
{
	return !kept(s).len || is_one_of(last_kept(s), ":.");
}

/* What was kept so far has turned out to be the return type. */
static void start_over(struct scan *s)
{
	buf_truncate(s->out, s->start);
	while (is_one_of(peek(s->rest, 0), " *&"))
		skip(s, 1);
}

/* Keeps `len` bytes less the template arguments in them, and the parameters of a lambda. */
static void keep_group(struct scan *s, size_t len)
{
	struct slice beyond = after(s->rest, len);
	bool is_lambda = starts_with_word(after(s->rest, 1), "lambda");

	s->rest.len -= beyond.len;
	keep(s, 1);
	while (s->rest.len) {
		if (s->rest.ptr[0] == '<' && (is_word_char(last_kept(s)) || last_kept(s) == '}'))
			skip(s, angles_len(s->rest));
		else if (s->rest.ptr[0] == '(' && is_lambda)
			skip(s, parens_len(s->rest));
		else
			keep(s, 1);
	}
	s->rest = beyond;
}

/* The words of "operator new[]" or "operator char const*", up to the parameters. */
static void scan_operator_words(struct scan *s)
{
	while (s->rest.len && !slice_starts_with(s->rest, " [clone")) {
		char c = s->rest.ptr[0];

		if (c == '<') {
			skip(s, angles_len(s->rest));
		} else if (slice_starts_with(s->rest, "[abi:")) {
			skip(s, group_len(s->rest, '[', ']'));
		} else if (slice_starts_with(s->rest, " []") || slice_starts_with(s->rest, " <")) {
			skip(s, 1);
		} else if (c != '(') {
			keep(s, 1);
		} else if (is_one_of(last_kept(s), " :")) {
			/* (anonymous namespace), or the two groups of "void (*)(int)" */
			keep(s, parens_len(s->rest));
			if (peek(s->rest, 0) == '(')
				keep(s, parens_len(s->rest));
		} else {
			return;
		}
	}
}

static void scan_operator(struct scan *s)
{
	keep(s, strlen("operator"));
	if (slice_starts_with(s->rest, " ()"))
		skip(s, 1);

	size_t len = operator_symbol_len(s->rest);

	if (!len) {
		if (is_one_of(peek(s->rest, 0), " \""))
			scan_operator_words(s);
		return;
	}
	keep(s, len);
	if (slice_starts_with(s->rest, " <"))
		skip(s, 1);
	if (peek(s->rest, 0) == '<')
		skip(s, angles_len(s->rest));
}

static void scan_angles(struct scan *s)
{
	static const char *const names[] = { "impl", "lambda", "unnamed", "anonymous",
					     "init", "clinit", "module" };
	size_t len = angles_len(s->rest);

	if (!at_component_start(s)) {
		skip(s, len);
	} else if (slice_ends_with(kept(s), "::") &&
		   !starts_with_any(after(s->rest, 1), names, ARRAY_LEN(names))) {
		/* Rust's f::<T> */
		buf_truncate(s->out, s->out->len - strlen("::"));
		skip(s, len);
	} else {
		keep_group(s, len);
	}
}

/* Whether a name with parameters or template arguments, and so with a return type, can follow. */
static bool function_follows(struct slice s)
{
	static const char *const trailers[] = { "requires", "throw", "noexcept" };

	while (is_one_of(peek(s, 0), " *&"))
		s = after(s, 1);
	if (!is_word_char(peek(s, 0)) && !is_one_of(peek(s, 0), "(:"))
		return false;
	if (starts_with_any(s, trailers, ARRAY_LEN(trailers)))
		return false;
	return memchr(s.ptr, '(', s.len) || memchr(s.ptr, '<', s.len);
}

/* Returns false if the name ends with them. */
static bool scan_parameters(struct scan *s)
{
	skip(s, parens_len(s->rest));
	while (slice_take(&s->rest, " const") || slice_take(&s->rest, " volatile") ||
	       slice_take(&s->rest, " restrict") || slice_take(&s->rest, " &&") ||
	       slice_take(&s->rest, " &"))
		;
	if (slice_starts_with(s->rest, "::"))
		return true;
	if (!is_one_of(peek(s->rest, 0), " *&") || !function_follows(s->rest))
		return false;
	start_over(s); /* decltype(x) f() */
	return true;
}

/* The length of "(*", "(&" or "(Class::*" in "void (*f(int))(char)", or 0. */
static size_t declarator_len(struct slice s)
{
	for (size_t i = 1; i < s.len;) {
		char c = s.ptr[i];

		if (c == '*' || c == '&')
			return i == 1 || s.ptr[i - 1] == ':' ? i + 1 : 0;
		if (c == '<')
			i += angles_len(after(s, i));
		else if (slice_starts_with(after(s, i), "(anonymous "))
			i += parens_len(after(s, i));
		else if (is_word_char(c) || c == ':')
			i++;
		else
			break;
	}
	return 0;
}

static bool scan_parens(struct scan *s)
{
	if (at_component_start(s)) {
		/* (anonymous namespace), or Go's (*T) */
		size_t len = parens_len(s->rest);
		const char *generic = memchr(s->rest.ptr, '[', len);

		if (generic && last_kept(s) == '.') {
			keep(s, generic - s->rest.ptr);
			skip(s, group_len(s->rest, '[', ']'));
		} else {
			keep(s, len);
		}
		return true;
	}
	if (!declarator_len(s->rest) || !is_one_of(last_kept(s), "*&"))
		return scan_parameters(s);
	skip(s, declarator_len(s->rest));
	start_over(s);
	return true;
}

static bool scan_blank(struct scan *s)
{
	struct slice next = after(s->rest, 1);

	if (peek(next, 0) == '[') /* [clone .cold] */
		return false;
	if (peek(next, 0) == '(' && !slice_starts_with(next, "(anonymous ")) {
		s->rest = next;
		if (slice_is(kept(s), "decltype") || !declarator_len(next))
			return scan_parameters(s);
		skip(s, declarator_len(next));
		start_over(s);
	} else if (function_follows(next)) {
		start_over(s);
	} else {
		keep(s, 1);
	}
	return true;
}

/* Keeps or skips the next piece. Returns false at the end of the name. */
static bool scan_piece(struct scan *s)
{
	switch (s->rest.ptr[0]) {
	case ' ':
		return scan_blank(s);
	case '(':
		return scan_parens(s);
	case '<':
		scan_angles(s);
		break;
	case '{':
		keep_group(s, group_len(s->rest, '{', '}'));
		break;
	case '[': /* an ABI tag, a Rust crate's hash or Go's type arguments */
		skip(s, group_len(s->rest, '[', ']'));
		break;
	default:
		if (at_component_start(s) && last_kept(s) != '.' &&
		    starts_with_word(s->rest, "operator")) {
			scan_operator(s);
			break;
		}

		size_t len = 1;

		while (is_word_char(s->rest.ptr[0]) && is_word_char(peek(s->rest, len)))
			len++;
		keep(s, len);
	}
	return true;
}

/* Keeps what the demangler puts before a name, such as "non-virtual thunk to ". */
static void scan_introduction(struct scan *s)
{
	struct slice words = s->rest;

	while (words.len) {
		struct slice word = slice_take_until(&words, ' ');

		for (size_t i = 0; i < word.len; i++)
			if (!isalnum((uint8_t)word.ptr[i]) && !is_one_of(word.ptr[i], "-#"))
				return;
		if (words.len && (slice_is(word, "to") || slice_is(word, "for"))) {
			keep(s, words.ptr - s->rest.ptr);
			s->start = s->out->len;
		}
	}
}

static size_t trailing_len(struct slice s, int (*is_wanted)(int))
{
	size_t len = 0;

	while (len < s.len && is_wanted((uint8_t)s.ptr[s.len - len - 1]))
		len++;
	return len;
}

/* The length of what a compiler added to the name of a function's copy or part, or 0. */
static size_t suffix_len(struct slice name)
{
	static const char *const plain[] = { ".cold",	   ".localalias", ".lto_priv",
					     ".constprop", ".isra",	  " [clone .cold]" };
	static const char *const numbered[] = {
		".cold.",  ".isra.", ".constprop.", ".part.",	    ".lto_priv.",
		".clone.", ".llvm.", ".__uniq.",    ".localalias.", ".specialized.",
	};
	size_t digits = trailing_len(name, isdigit);
	struct slice stem = { name.ptr, name.len - digits };

	for (size_t i = 0; i < ARRAY_LEN(plain); i++)
		if (slice_ends_with(name, plain[i]))
			return strlen(plain[i]);
	for (size_t i = 0; digits && i < ARRAY_LEN(numbered); i++)
		if (slice_ends_with(stem, numbered[i]))
			return strlen(numbered[i]) + digits;

	stem.len = name.len - trailing_len(name, isxdigit);
	if (name.len - stem.len == RUST_HASH_DIGITS && slice_ends_with(stem, "::h"))
		return strlen("::h") + RUST_HASH_DIGITS;
	return 0;
}

/* Objective-C's -[Class method:], and marks like [unknown]. */
static bool is_bracketed(struct slice name)
{
	return peek(name, is_one_of(peek(name, 0), "+-")) == '[';
}

void short_name(struct slice name, struct buf *out)
{
	struct scan s = { .rest = name, .out = out };
	size_t len;

	buf_clear(out);
	if (!is_bracketed(name)) {
		scan_introduction(&s);
		while (s.rest.len && scan_piece(&s))
			;
	}
	if (!kept(&s).len) {
		buf_clear(out);
		buf_add_slice(out, name);
	}
	while ((len = suffix_len(buf_slice(out))) && len < out->len)
		buf_truncate(out, out->len - len);
}
