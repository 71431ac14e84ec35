#include "unwind/code/usdt.h"

#include <ctype.h>

#include "base/cursor.h"
#include "unwind/arch.h"
#include "unwind/code/exports.h"
#include "unwind/symbols/section.h"

#define NOTE_STAPSDT 3

static const char *take_text(struct cursor *c)
{
	const char *text = (const char *)c->data + c->pos;

	while (cursor_uint(c, 1))
		;
	return text;
}

bool usdt_next(const struct binary *binary, size_t *position, struct usdt_probe *probe)
{
	struct slice section = section_named_bytes(binary, ".note.stapsdt");
	struct cursor notes = cursor_over(section.ptr, section.len);
	GElf_Shdr base;

	for (cursor_take(&notes, *position); cursor_left(&notes);) {
		size_t name_len = cursor_uint(&notes, 4), len = cursor_uint(&notes, 4);
		uint32_t type = cursor_uint(&notes, 4);

		cursor_take(&notes, name_len + -name_len % 4);

		struct cursor c = cursor_over(cursor_take(&notes, len), len);

		cursor_take(&notes, -len % 4);
		*position = notes.failed ? notes.len : notes.pos;
		probe->elf_addr = cursor_uint(&c, 8);

		uint64_t linked_base = cursor_uint(&c, 8);

		probe->semaphore = cursor_uint(&c, 8);
		probe->provider = take_text(&c);
		probe->name = take_text(&c);
		probe->arguments = take_text(&c);
		if (type != NOTE_STAPSDT || c.failed)
			continue;
		/* prelink moves the code, and leaves the notes as they are. */
		if (linked_base && binary_section(binary, ".stapsdt.base", &base)) {
			probe->elf_addr += base.sh_addr - linked_base;
			probe->semaphore += probe->semaphore ? base.sh_addr - linked_base : 0;
		}
		return true;
	}
	return false;
}

bool usdt_is_in_place(const struct binary *binary, const struct usdt_probe *probe)
{
	return slice_starts_with(binary_bytes_at(binary, probe->elf_addr),
				 binary->machine == EM_X86_64 ? "\x90" : "\x1f\x20\x03\xd5");
}

static bool take_number(struct slice *text, int64_t *number)
{
	struct slice rest = *text;
	bool is_negative = slice_take(&rest, "-");
	uint64_t value;

	if (!(slice_starts_with(rest, "0x") ? slice_take_hex : slice_take_decimal)(&rest, &value))
		return false;
	*number = (int64_t)(is_negative ? -value : value);
	*text = rest;
	return true;
}

static struct slice take_identifier(struct slice *text)
{
	const char *start = text->ptr;

	while (text->len &&
	       (isalnum((uint8_t)*text->ptr) || *text->ptr == '_' || *text->ptr == '.'))
		*text = slice_between(text->ptr + 1, slice_end(*text));
	return slice_between(start, text->ptr);
}

static bool take_x86_register(struct slice *text, uint8_t *reg)
{
	static const char *const names[] = { "rax eax ax al",  "rdx edx dx dl",	 "rcx ecx cx cl",
					     "rbx ebx bx bl",  "rsi esi si sil", "rdi edi di dil",
					     "rbp ebp bp bpl", "rsp esp sp spl" };
	struct slice name = slice_take(text, "%") ? take_identifier(text) : slice_of("");
	uint64_t number;

	for (*reg = 0; *reg < ARRAY_LEN(names); ++*reg)
		for (struct slice rest = slice_of(names[*reg]); rest.len;) {
			struct slice word = slice_take_word(&rest);

			if (word.len == name.len && memcmp(word.ptr, name.ptr, name.len) == 0)
				return true;
		}
	*reg = OPERAND_PC;
	if (slice_is(name, "rip"))
		return true;
	if (!slice_take(&name, "r") || !slice_take_decimal(&name, &number) || number < X86_64_R8 ||
	    number > X86_64_R15)
		return false;
	*reg = number;
	return true;
}

static bool find_variable(const struct binary *binary, struct slice name, uint64_t *elf_addr)
{
	AUTO_FREE char *text = must_strndup(name.ptr, name.len);
	struct exports exports, all = { .binary = binary,
					.symbols = section_named_bytes(binary, ".symtab"),
					.names = section_named_bytes(binary, ".strtab") };
	Elf64_Sym symbol;

	exports_init(&exports, binary);
	if (!exports_find(&exports, text, &symbol) && !exports_find(&all, text, &symbol))
		return false;
	*elf_addr = symbol.st_value;
	return true;
}

/* $5, %eax, -8(%rbp), (%rax,%rdx,8) or 40+variable(%rip) */
static bool parse_x86(const struct binary *binary, const struct usdt_probe *probe,
		      struct slice text, struct operand *out)
{
	uint64_t variable = 0;
	int64_t number = 1;

	if (slice_take(&text, "$"))
		return take_number(&text, &out->offset) && !text.len;
	if (slice_starts_with(text, "%"))
		return take_x86_register(&text, &out->base) && !text.len;
	out->is_in_memory = true;
	for (; text.len && !slice_starts_with(text, "("); slice_take(&text, "+")) {
		int64_t term;

		if (take_number(&text, &term))
			out->offset = (int64_t)((uint64_t)out->offset + term);
		else if (variable || !find_variable(binary, take_identifier(&text), &variable) ||
			 !variable)
			return false;
	}
	if (!slice_take(&text, "(") ||
	    (slice_starts_with(text, "%") && !take_x86_register(&text, &out->base)) ||
	    (slice_take(&text, ",") && !take_x86_register(&text, &out->index)) ||
	    (slice_take(&text, ",") && !take_number(&text, &number)))
		return false;
	out->scale = number;
	out->offset =
		(int64_t)(out->offset + variable - (out->base == OPERAND_PC ? probe->elf_addr : 0));
	return slice_is(text, ")") && (out->base != OPERAND_PC || variable);
}

static bool take_aarch64_register(struct slice *text, uint8_t *reg)
{
	uint64_t number = arch_aarch64.sp;

	*text = slice_trim(*text);
	if (!slice_take(text, "sp") && (!(slice_take(text, "x") || slice_take(text, "w")) ||
					!slice_take_decimal(text, &number) || number > 30))
		return false;
	*reg = number;
	return true;
}

/* 5, x0, [sp], [sp, 12] or [x0, x1] */
static bool parse_aarch64(struct slice text, struct operand *out)
{
	out->is_in_memory = slice_take(&text, "[");
	if (!out->is_in_memory)
		return (take_number(&text, &out->offset) ||
			take_aarch64_register(&text, &out->base)) &&
		       !text.len;
	if (!take_aarch64_register(&text, &out->base))
		return false;
	if (slice_take(&text, ",")) {
		text = slice_trim(text);
		slice_take(&text, "#");
		if (!take_number(&text, &out->offset) && !take_aarch64_register(&text, &out->index))
			return false;
	}
	return slice_is(text, "]");
}

static struct slice take_argument(struct slice *rest)
{
	struct slice argument = slice_take_word(rest);

	while (slice_ends_with(argument, ",") && slice_trim(*rest).len)
		argument = slice_between(argument.ptr, slice_end(slice_take_word(rest)));
	return argument;
}

int usdt_argument(const struct binary *binary, const struct usdt_probe *probe, unsigned index,
		  struct operand *out, struct error *err)
{
	struct slice rest = slice_of(probe->arguments), whole = take_argument(&rest);
	unsigned count = 0;
	int64_t size = 8;

	for (; whole.len && count < index; count++)
		whole = take_argument(&rest);
	if (!whole.len)
		return error_set(err, EINVAL, "usdt:%s has no arg%u: it has %u argument%s",
				 probe->name, index, count, count == 1 ? "" : "s");

	struct slice text = whole;
	bool has_size = !memchr(text.ptr, '@', text.len) ||
			(take_number(&text, &size) && slice_take(&text, "@") && size &&
			 size >= -8 && size <= 8);

	*out = (struct operand){ .base = OPERAND_NO_REG,
				 .index = OPERAND_NO_REG,
				 .scale = 1,
				 .size = has_size ? labs(size) : 0,
				 .is_signed = size < 0 };
	if (has_size && (binary->machine == EM_X86_64 ? parse_x86(binary, probe, text, out)
						      : parse_aarch64(text, out)))
		return 0;
	return error_set(err, ENOTSUP, "arg%u of usdt:%s is at '%.*s', which cannot be read", index,
			 probe->name, SLICE_ARGS(whole));
}
