#include "samples/names.h"

#include <ctype.h>
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora and RHEL */
#endif
#include <setjmp.h>

#include "samples/short_name.h"

/*
 * libiberty refuses C++ symbols over 1 KiB, which real programs have, unless its own limit is
 * lifted. It then uses stack in proportion to the symbol's length.
 */
#define MAX_CXX_SYMBOL (8 * KIB)
/* Back references let a short symbol stand for gigabytes. */
#define MAX_DEMANGLED (256 * KIB)
#define RUST_HASH_LEN 17 /* with its "h" */

typedef int demangler(const char *symbol, int options, demangle_callbackref add, void *context);

struct demangling {
	struct buf *out;
	jmp_buf too_long;
};

static void add_demangled(const char *text, size_t len, void *context)
{
	struct demangling *d = context;

	if (d->out->len + len > MAX_DEMANGLED)
		longjmp(d->too_long, 1);
	buf_add(d->out, text, len);
}

static bool demangle(demangler *run, const char *symbol, int options, struct buf *out)
{
	struct demangling d = { .out = out };

	buf_clear(out);
	if (setjmp(d.too_long))
		return false;
	return run(symbol, options, add_demangled, &d) && out->len;
}

/*
 * Tools that take a legacy Rust symbol for C++ leave its escapes: "Vec$LT$T$GT$::push::hHASH". It
 * is mangled again for the right demangler, which needs a hash and drops it.
 */
static bool demangle_rust_escapes(struct slice name, struct buf *out)
{
	CLEANUP(buf_deinit) struct buf symbol = { 0 };

	if (!memmem(name.ptr, name.len, "$LT$", 4) && !memmem(name.ptr, name.len, "$u7b$", 5))
		return false;
	buf_add_text(&symbol, "_ZN");
	while (name.len) {
		struct slice part = slice_take_until(&name, ':');

		slice_take(&name, ":");
		if (name.len || part.len != RUST_HASH_LEN || part.ptr[0] != 'h')
			buf_format(&symbol, "%zu%.*s", part.len, SLICE_ARGS(part));
	}
	buf_add_text(&symbol, "17h0123456789abcdefE");
	return demangle(rust_demangle_callback, buf_text(&symbol), 0, out);
}

/* Fills `whole`, and `bare` with the same less the return type and parameters. */
static bool demangle_symbol(struct slice symbol, struct buf *whole, struct buf *bare)
{
	const int cxx_options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;

	if (slice_starts_with(symbol, "__Z")) /* Mach-O */
		slice_take(&symbol, "_");
	if (!slice_starts_with(symbol, "_Z") && demangle_rust_escapes(symbol, whole)) {
		buf_add_slice(bare, buf_slice(whole));
		return true;
	}
	if (!slice_starts_with(symbol, "_Z") && !slice_starts_with(symbol, "_R"))
		return false;

	AUTO_FREE char *text = must_strndup(symbol.ptr, symbol.len);

	/* A legacy Rust symbol is also a valid C++ one, so Rust goes first. */
	if (demangle(rust_demangle_callback, text, 0, whole)) {
		buf_add_slice(bare, buf_slice(whole));
		return true;
	}
	return symbol.len <= MAX_CXX_SYMBOL &&
	       demangle(cplus_demangle_v3_callback, text, cxx_options | DMGL_PARAMS, whole) &&
	       demangle(cplus_demangle_v3_callback, text, cxx_options, bare);
}

/* Takes "@VERSION", "@@VERSION" or "@plt" from the end. */
static struct slice take_at_suffix(struct slice *symbol)
{
	const char *end = slice_end(*symbol);
	const char *at = end;

	while (at > symbol->ptr && (isalnum((uint8_t)at[-1]) || at[-1] == '_' || at[-1] == '.'))
		at--;

	const char *word = at;

	while (at > symbol->ptr && at[-1] == '@')
		at--;
	if (at == word || at == symbol->ptr || word == end)
		return slice_of("");
	*symbol = slice_between(symbol->ptr, at);
	return slice_between(at, end);
}

void frame_set_function(struct profile *p, struct frame *frame, struct slice symbol)
{
	CLEANUP(buf_deinit) struct buf whole = { 0 };
	CLEANUP(buf_deinit) struct buf bare = { 0 };
	CLEANUP(buf_deinit) struct buf name = { 0 };

	frame->name = frame->signature = 0;
	if (!symbol.len)
		return;

	struct slice suffix = take_at_suffix(&symbol);

	if (demangle_symbol(symbol, &whole, &bare)) {
		short_name(buf_slice(&bare), &name);
	} else {
		buf_clear(&whole);
		buf_add_slice(&whole, symbol);
		short_name(symbol, &name);
	}
	buf_add_slice(&whole, suffix);
	/* A stub is not the function that it leads to. */
	if (slice_ends_with(suffix, "plt"))
		buf_add_slice(&name, suffix);
	if (slice_starts_with(suffix, "@@"))
		frame->flags |= FRAME_VERSIONED;

	frame->name = profile_add_string(p, buf_slice(&name));
	frame->signature = profile_add_string(p, buf_slice(&whole));
	if (frame->signature == frame->name)
		frame->signature = 0;
}
