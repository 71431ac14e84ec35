#include "capture/database/mysql/statements.h"

#include "unwind/symbols/class_members.h"

/* Constants of the client protocol and of the plugin interface. */
#define SERVER_STATUS_IN_TRANS 0x1
#define SERVER_STATUS_IN_TRANS_READONLY 0x2000
#define OPTION_BEGIN (1 << 20)

#define MAX_STATE_SIZE 128

#define QUERY_OF_MYSQL_8 "_Z16thd_query_unsafeP3THD"
#define QUERY_OF_MYSQL_5 "thd_query_unsafe"

static struct place field_of(struct place place)
{
	return place_loaded_from(BASE_ARGUMENT, place);
}

static struct place field_at(uint64_t offset, uint8_t size)
{
	return field_of(place_load((struct place){ BASE_ARGUMENT }, offset, size));
}

/*
 * The program's own thread-local variables end at the thread pointer on x86-64, and begin two words
 * after it on aarch64.
 */
static int64_t thread_local_named(const struct binary *program, const struct exports *exports,
				  const char *name)
{
	const GElf_Phdr *segment = binary_segment(program, PT_TLS);
	Elf64_Sym symbol;

	if (!segment || !exports_find(exports, name, &symbol) ||
	    ELF64_ST_TYPE(symbol.st_info) != STT_TLS || symbol.st_value >= segment->p_memsz)
		return 0;

	uint64_t end = segment->p_vaddr + segment->p_memsz;
	uint64_t alignment_mask = MAX(segment->p_align, 1) - 1, padding = -end & alignment_mask;

	if (program->machine == EM_AARCH64)
		return (int64_t)(symbol.st_value + 16 + ((segment->p_vaddr - 16) & alignment_mask));
	return (int64_t)(symbol.st_value - segment->p_memsz - padding);
}

static int64_t thread_local_returned_by(const struct server_program *program, const char *name)
{
	struct place place =
		place_loaded_from(BASE_THREAD_POINTER, program_getter(program, name).result);

	return place.loads == 1 && place.size == 8 ? (int64_t)place.offsets[0] : 0;
}

/* OPTION_BEGIN misses the transactions that autocommit=0 begins. */
static struct place transaction_flag(const struct server_program *program)
{
	struct place flag =
		field_cleared_by(program_function(program, "_Z23trans_rollback_implicitP3THD"),
				 SERVER_STATUS_IN_TRANS | SERVER_STATUS_IN_TRANS_READONLY);

	if (!flag.base)
		return field_of(
			getter_follow(program_function(program, "thd_test_options"), OPTION_BEGIN)
				.result);
	flag.mask = SERVER_STATUS_IN_TRANS;
	return flag;
}

static void derive_mariadb(const struct server_program *program, struct statement_layout *layout)
{
	struct place string = program_getter(program, "thd_query_string").result;
	struct place *fields = layout->fields;

	layout->session_slot = thread_local_returned_by(
		program,
		program_exports(program, "_current_thd") ? "_current_thd" : "_Z12_current_thdv");
	layout->thread_handling = program_variable(program, "thread_handling");
	fields[STATEMENT_TEXT] = field_of(place_load(string, 0, 8));
	fields[STATEMENT_TEXT_LEN] = field_of(place_load(string, 8, 8));
	fields[STATEMENT_STAMP] = field_of(program_getter(program, "thd_query_id").result);
	fields[STATEMENT_IN_TRANSACTION] = transaction_flag(program);
}

static void derive_mysql(const struct server_program *program, struct statement_layout *layout)
{
	struct getter string = program_getter(program, program_exports(program, QUERY_OF_MYSQL_8)
							       ? QUERY_OF_MYSQL_8
							       : QUERY_OF_MYSQL_5);
	struct place start_time = lowest_field_used_by(
		program_function(program, "_ZN3THD25query_start_timeval_truncEj"), FOUND_LOAD);
	struct place *fields = layout->fields;

	layout->session_slot =
		thread_local_named(program->binary, &program->exports, "current_thd");
	layout->session_key = program_variable(program, "THR_THD");
	fields[STATEMENT_TEXT] = field_of(string.result);
	fields[STATEMENT_TEXT_LEN] = field_of(string.second_result);
	if (start_time.base) {
		fields[STATEMENT_STAMP] = field_at(start_time.offsets[0], 8);
		fields[STATEMENT_STAMP_REST] = field_at(start_time.offsets[0] + 8, 8);
	}
	fields[STATEMENT_IN_TRANSACTION] = field_of(
		program_getter(program, "_Z36thd_in_active_multi_stmt_transactionPK3THD").result);
	if (!fields[STATEMENT_IN_TRANSACTION].base)
		fields[STATEMENT_IN_TRANSACTION] = transaction_flag(program);
}

/* In class THD. */
static const char *const mariadb_members[STATEMENT_FIELD_COUNT] = {
	[STATEMENT_CONNECTION_ID] = "thread_id",
	[STATEMENT_TEXT] = "query_string.string.str",
	[STATEMENT_TEXT_LEN] = "query_string.string.length",
	[STATEMENT_STAMP] = "query_id",
	[STATEMENT_IN_TRANSACTION] = "server_status",
};
static const char *const mysql_members[STATEMENT_FIELD_COUNT] = {
	[STATEMENT_CONNECTION_ID] = "m_thread_id",
	[STATEMENT_TEXT] = "m_query_string.str",
	[STATEMENT_TEXT_LEN] = "m_query_string.length",
	[STATEMENT_STAMP] = "start_time.tv_sec",
	[STATEMENT_STAMP_REST] = "start_time.tv_usec",
	[STATEMENT_IN_TRANSACTION] = "server_status",
};

static void derive_from_dwarf(const struct symbol_files *files, const char *const *paths,
			      struct statement_layout *layout)
{
	struct class_member members[STATEMENT_FIELD_COUNT];
	struct exports symbols;

	for (size_t i = 0; i < STATEMENT_FIELD_COUNT; i++)
		members[i] = (struct class_member){ .path = paths[i] };
	class_members_find(files, "THD", members, STATEMENT_FIELD_COUNT);
	for (size_t i = 0; i < STATEMENT_FIELD_COUNT; i++) {
		if (!members[i].size || members[i].size > 8)
			continue;
		layout->fields[i] = field_at(members[i].offset, members[i].size);
		layout->fields[i].mask = i == STATEMENT_IN_TRANSACTION ? SERVER_STATUS_IN_TRANS : 0;
	}
	exports_init_unexported(&symbols, files->dwarf);
	if (!layout->session_slot)
		layout->session_slot = thread_local_named(files->binary, &symbols, "_ZL7THR_THD");
}

/* NULL if nothing is. */
static const char *what_is_missing(const struct statement_layout *layout)
{
	const struct place *fields = layout->fields;

	if (!layout->session_slot && !layout->session_key.base)
		return "which session a thread serves";
	if (!fields[STATEMENT_CONNECTION_ID].base)
		return "where a connection's id is kept";
	if (fields[STATEMENT_TEXT].size != 8 || !fields[STATEMENT_TEXT_LEN].base)
		return "where the statement is kept";
	return NULL;
}

bool is_mariadb(const struct server_program *program)
{
	return !program_exports(program, QUERY_OF_MYSQL_8) &&
	       !program_exports(program, QUERY_OF_MYSQL_5);
}

void mysql_statement_layout(const struct server_program *program, struct statement_layout *layout)
{
	Elf64_Sym vtable;

	(is_mariadb(program) ? derive_mariadb : derive_mysql)(program, layout);
	layout->fields[STATEMENT_CONNECTION_ID] =
		field_of(program_getter(program, "thd_get_thread_id").result);
	if (exports_find(&program->exports, "_ZTV3THD", &vtable)) {
		layout->fields[STATEMENT_VTABLE] = field_at(0, 8);
		layout->vtable_start = vtable.st_value;
		layout->vtable_end = vtable.st_value + vtable.st_size;
	}
}

static int derive(const struct server_program *program, const struct debug_dirs *dirs,
		  struct statement_layout *layout, struct error *err)
{
	mysql_statement_layout(program, layout);
	if (!what_is_missing(layout))
		return 0;

	CLEANUP(symbol_files_deinit) struct symbol_files files;

	symbol_files_init(&files, program->binary, dirs);
	symbol_files_find_dwarf(&files, NULL);
	if (files.dwarf)
		derive_from_dwarf(&files, is_mariadb(program) ? mariadb_members : mysql_members,
				  layout);
	if (!what_is_missing(layout))
		return 0;
	return error_set(err, ENOTSUP, "its exported functions do not reveal %s, %s",
			 what_is_missing(layout),
			 files.dwarf ? "nor does its debug information"
				     : "and it has no debug information");
}

struct place plain_field(struct place place)
{
	return place.loads == 1 ? field_of(place) : (struct place){ 0 };
}

struct place pointer_exchanged_by(struct traced_code code)
{
	DATA_FLOW_TRACE(trace, code, NULL);

	for (const struct finding *found; (found = data_flow_next(&trace));) {
		if (found->kind != FOUND_STORE || found->field.size != 8)
			continue;
		if (found->field.base == BASE_SECOND_ARGUMENT && plain_field(found->values[0]).base)
			return found->values[0];
		if (found->values[0].base == BASE_SECOND_ARGUMENT && plain_field(found->field).base)
			return found->field;
	}
	return (struct place){ 0 };
}

struct place mysql_state_field(const struct server_program *program)
{
	return pointer_exchanged_by(program_function(
		program, is_mariadb(program)
				 ? "set_thd_stage_info"
				 : "_ZN3THD11enter_stageEPK17PSI_stage_info_v1PS0_PKcS5_j"));
}

/* A state that is no constant of a file may have changed by now, and may hold a client's data. */
static string_id name_state(const struct server_program *program, struct space *space,
			    const struct remote *memory, uint64_t addr)
{
	const struct region *region = space_region_at(space, addr);
	char text[MAX_STATE_SIZE];
	size_t got = region && region->inode ? remote_read(memory, addr, text, sizeof(text)) : 0;

	return memchr(text, '\0', got) ? profile_add_text(space->profile, text) : 0;
}

const struct server_kind mysql_kind = { .telltale = "thd_get_thread_id",
					.derive = derive,
					.find_wait_event = mysql_state_field,
					.name_wait_event = name_state };
