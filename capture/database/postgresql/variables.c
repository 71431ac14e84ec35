#include "capture/database/postgresql/variables.h"

#define MAX_VARIABLES_SIZE (8 * MIB)
#define CANDIDATES_AT_ONCE 256
#define MAX_TEXT_SIZE 256
#define LOWEST_POINTER (64 * KIB)
#define HIGHEST_POINTER (UINT64_C(1) << 48)

uint64_t variable_in(const struct server_program *program, const struct remote *memory,
		     const char *name)
{
	return remote_place(memory, program->bias, program_variable(program, name));
}

/* The variables that begin as zero, which a segment has beyond its bytes in the file. */
static struct remote_piece zeroed_variables(const struct server_program *program)
{
	VEC_FOR_EACH (segment, &program->binary->segments) {
		uint64_t start = (segment->p_vaddr + segment->p_filesz + 7) & ~UINT64_C(7);
		uint64_t end = segment->p_vaddr + segment->p_memsz;

		if (segment->p_type == PT_LOAD && end > start + 4 * KIB)
			return (struct remote_piece){ .addr = program->bias + start,
						      .len = MIN(end - start, MAX_VARIABLES_SIZE) };
	}
	return (struct remote_piece){ 0 };
}

uint64_t find_pointer_variable(const struct server_program *program, const struct remote *memory,
			       bool (*proves)(const void *context, uint64_t addr,
					      const uint64_t *words),
			       const void *context)
{
	struct remote_piece variables = zeroed_variables(program);
	AUTO_FREE uint64_t *values = must_alloc(variables.len / 8 + 1, 8);
	size_t value_count = remote_read(memory, variables.addr, values, variables.len) / 8;
	const uint64_t *found = NULL;

	for (size_t next = 0; next < value_count;) {
		uint64_t pointees[CANDIDATES_AT_ONCE][POINTEE_LEN / 8];
		struct remote_piece pieces[CANDIDATES_AT_ONCE];
		const uint64_t *candidates[CANDIDATES_AT_ONCE];
		size_t count = 0;

		for (; next < value_count && count < CANDIDATES_AT_ONCE; next++) {
			uint64_t value = values[next];

			if (value % 8 || value < LOWEST_POINTER || value >= HIGHEST_POINTER)
				continue;
			candidates[count] = &values[next];
			pieces[count] = (struct remote_piece){ .addr = value,
							       .bytes = pointees[count],
							       .len = POINTEE_LEN };
			count++;
		}
		remote_read_pieces(memory, pieces, count);
		for (size_t i = 0; i < count; i++) {
			if (pieces[i].got < POINTEE_LEN ||
			    !proves(context, pieces[i].addr, pointees[i]))
				continue;
			if (found && *found != *candidates[i])
				return 0;
			found = found ? found : candidates[i];
		}
	}
	return found ? variables.addr + (found - values) * 8 : 0;
}

size_t variables_used_by(const struct server_program *program, const char *function,
			 struct variable_use *uses, size_t most)
{
	uint64_t size, elf_addr = program_address_of(program, function, &size) - program->bias;
	struct slice code = binary_bytes_at(program->binary, elf_addr);

	code.len = MIN(code.len, size);
	return program->binary->machine == EM_X86_64
		       ? list_variable_uses(code, elf_addr, uses, most)
		       : 0;
}

static string_id short_text(struct profile *profile, const char *bytes, size_t len)
{
	return len && memchr(bytes, '\0', MIN(len, MAX_TEXT_SIZE))
		       ? profile_add_text(profile, bytes)
		       : 0;
}

string_id text_at(struct profile *profile, const struct remote *memory, uint64_t addr)
{
	char text[MAX_TEXT_SIZE];

	return short_text(profile, text, remote_read(memory, addr, text, sizeof(text)));
}

static bool read_whole(const void *memory, uint64_t addr, void *bytes, size_t len)
{
	return remote_read(memory, addr, bytes, len) == len;
}

/* Constants come from the file: a core lacks them, and a live process may not have touched them. */
string_id text_returned_by(struct profile *profile, const struct server_program *program,
			   const struct remote *memory, const char *function, uint64_t argument)
{
	struct evaluation evaluation = { .binary = program->binary,
					 .bias = program->bias,
					 .read = read_whole,
					 .context = memory };
	uint64_t addr = program_address_of(program, function, NULL), result;

	if (!addr || !evaluate_function(&evaluation, addr - program->bias, argument, &result))
		return 0;

	struct slice constant = binary_bytes_at(program->binary, result - program->bias);

	return constant.len ? short_text(profile, constant.ptr, constant.len)
			    : text_at(profile, memory, result);
}
