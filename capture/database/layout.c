#include "capture/database/layout.h"

#include "capture/database/members.h"
#include "unwind/code/exports.h"

/* Constants of the client protocol and of the plugin interface. */
#define SERVER_STATUS_IN_TRANS 0x1
#define SERVER_STATUS_IN_TRANS_READONLY 0x2000
#define OPTION_BEGIN (1 << 20)

#define MAX_OBJECT_SIZE MIB

static bool has_export(const struct exports *exports, const char *name)
{
	Elf64_Sym symbol;

	return exports_find(exports, name, &symbol);
}

/* Empty if there is no such function. */
static struct function_code code_of(const struct exports *exports, const char *name)
{
	Elf64_Sym symbol;

	if (!exports_find(exports, name, &symbol) || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC)
		return (struct function_code){ slice_of("") };

	struct slice bytes = binary_bytes_at(exports->binary, symbol.st_value);

	return (struct function_code){ { bytes.ptr, MIN(bytes.len, symbol.st_size) },
				       symbol.st_value };
}

static struct getter follow(const struct exports *exports, const char *name)
{
	return getter_follow(code_of(exports, name), 0);
}

/* The place itself if it is loaded from `base` and not changed afterwards; else an unknown one. */
static struct place loaded_from(enum place_base base, struct place place)
{
	bool is_near = base != BASE_ARGUMENT || place.offsets[0] < MAX_OBJECT_SIZE;

	if (place.base != base || !place.loads || place.offsets[place.loads] || !is_near)
		return (struct place){ 0 };
	return place;
}

static struct place field_of(struct place place)
{
	return loaded_from(BASE_ARGUMENT, place);
}

static struct place field_at(uint64_t offset, uint8_t size)
{
	return field_of(place_load((struct place){ BASE_ARGUMENT }, offset, size));
}

static struct place variable_named(const struct exports *exports, const char *name)
{
	Elf64_Sym symbol;

	if (!exports_find(exports, name, &symbol) || ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT ||
	    symbol.st_size > 8)
		return (struct place){ 0 };
	return place_load((struct place){ BASE_PROGRAM }, symbol.st_value, symbol.st_size);
}

/* On x86-64, the program's own thread-local variables end at the thread pointer. */
static int64_t thread_local_named(const struct binary *program, const struct exports *exports,
				  const char *name)
{
	const GElf_Phdr *segment = binary_segment(program, PT_TLS);
	Elf64_Sym symbol;

	if (!segment || !exports_find(exports, name, &symbol) ||
	    ELF64_ST_TYPE(symbol.st_info) != STT_TLS || symbol.st_value >= segment->p_memsz)
		return 0;

	uint64_t end = segment->p_vaddr + segment->p_memsz;
	uint64_t padding = -end & (MAX(segment->p_align, 1) - 1);

	return (int64_t)(symbol.st_value - segment->p_memsz - padding);
}

static int64_t thread_local_returned_by(const struct exports *exports, const char *name)
{
	struct place place = loaded_from(BASE_THREAD_POINTER, follow(exports, name).result);

	return place.loads == 1 && place.size == 8 ? (int64_t)place.offsets[0] : 0;
}

/* OPTION_BEGIN misses the transactions that autocommit=0 begins. */
static struct place mariadb_transaction_flag(const struct exports *exports)
{
	uint64_t status =
		field_cleared_by(code_of(exports, "_Z23trans_rollback_implicitP3THD"),
				 SERVER_STATUS_IN_TRANS | SERVER_STATUS_IN_TRANS_READONLY);
	struct place flag = field_at(status, 4);

	if (!status)
		return field_of(
			getter_follow(code_of(exports, "thd_test_options"), OPTION_BEGIN).result);
	flag.mask = SERVER_STATUS_IN_TRANS;
	return flag;
}

static void derive_mariadb(const struct exports *exports, struct layout *layout)
{
	struct place string = follow(exports, "thd_query_string").result;
	struct place *fields = layout->fields;

	layout->session_slot = thread_local_returned_by(exports, has_export(exports, "_current_thd")
									 ? "_current_thd"
									 : "_Z12_current_thdv");
	fields[SESSION_TEXT] = field_of(place_load(string, 0, 8));
	fields[SESSION_TEXT_LEN] = field_of(place_load(string, 8, 8));
	fields[SESSION_STAMP] = field_of(follow(exports, "thd_query_id").result);
	fields[SESSION_IN_TRANSACTION] = mariadb_transaction_flag(exports);
	layout->thread_handling = variable_named(exports, "thread_handling");
}

static void derive_mysql(const struct exports *exports, struct layout *layout)
{
	struct getter string = follow(exports, "_Z16thd_query_unsafeP3THD");
	struct place start_time =
		follow(exports, "_ZN3THD25query_start_timeval_truncEj").first_field;
	struct place *fields = layout->fields;

	layout->session_slot = thread_local_named(exports->binary, exports, "current_thd");
	fields[SESSION_TEXT] = field_of(string.result);
	fields[SESSION_TEXT_LEN] = field_of(string.second_result);
	if (start_time.base) {
		fields[SESSION_STAMP] = field_at(start_time.offsets[0], 8);
		fields[SESSION_STAMP_REST] = field_at(start_time.offsets[0] + 8, 8);
	}
	fields[SESSION_IN_TRANSACTION] =
		field_of(follow(exports, "_Z36thd_in_active_multi_stmt_transactionPK3THD").result);
}

/* In class THD. */
static const char *const mariadb_members[SESSION_FIELD_COUNT] = {
	[SESSION_ID] = "thread_id",
	[SESSION_TEXT] = "query_string.string.str",
	[SESSION_TEXT_LEN] = "query_string.string.length",
	[SESSION_STAMP] = "query_id",
	[SESSION_IN_TRANSACTION] = "server_status",
};
static const char *const mysql_members[SESSION_FIELD_COUNT] = {
	[SESSION_ID] = "m_thread_id",
	[SESSION_TEXT] = "m_query_string.str",
	[SESSION_TEXT_LEN] = "m_query_string.length",
	[SESSION_STAMP] = "start_time.tv_sec",
	[SESSION_STAMP_REST] = "start_time.tv_usec",
	[SESSION_IN_TRANSACTION] = "server_status",
};

static void derive_from_dwarf(const struct sources *sources, const char *const *paths,
			      struct layout *layout)
{
	struct member members[SESSION_FIELD_COUNT];
	struct exports symbols;

	for (size_t i = 0; i < SESSION_FIELD_COUNT; i++)
		members[i] = (struct member){ paths[i] };
	members_find(sources, "THD", members, SESSION_FIELD_COUNT);
	for (size_t i = 0; i < SESSION_FIELD_COUNT; i++) {
		if (!members[i].size || members[i].size > 8)
			continue;
		layout->fields[i] = field_at(members[i].offset, members[i].size);
		layout->fields[i].mask = i == SESSION_IN_TRANSACTION ? SERVER_STATUS_IN_TRANS : 0;
	}
	exports_init_unexported(&symbols, sources->dwarf);
	if (!layout->session_slot)
		layout->session_slot = thread_local_named(sources->binary, &symbols, "_ZL7THR_THD");
}

/* NULL if nothing is. */
static const char *what_is_missing(const struct layout *layout)
{
	const struct place *fields = layout->fields;

	if (layout->session_slot >= 0)
		return "which session a thread serves";
	if (!fields[SESSION_ID].base)
		return "where a connection's id is kept";
	if (fields[SESSION_TEXT].size != 8 || !fields[SESSION_TEXT_LEN].base)
		return "where the statement is kept";
	return NULL;
}

static int derive_threaded(const struct exports *exports, const struct debug_dirs *dirs,
			   struct layout *layout, struct error *err)
{
	bool is_mysql = has_export(exports, "_Z16thd_query_unsafeP3THD");
	Elf64_Sym vtable;

	(is_mysql ? derive_mysql : derive_mariadb)(exports, layout);
	layout->fields[SESSION_ID] = field_of(follow(exports, "thd_get_thread_id").result);
	if (exports_find(exports, "_ZTV3THD", &vtable)) {
		layout->fields[SESSION_VTABLE] = field_at(0, 8);
		layout->vtable_start = vtable.st_value;
		layout->vtable_end = vtable.st_value + vtable.st_size;
	}
	if (!what_is_missing(layout))
		return 0;

	CLEANUP(sources_deinit) struct sources sources;

	sources_init(&sources, exports->binary, dirs);
	sources_find_dwarf(&sources, NULL);
	if (sources.dwarf)
		derive_from_dwarf(&sources, is_mysql ? mysql_members : mariadb_members, layout);
	if (!what_is_missing(layout))
		return 0;
	return error_set(err, ENOTSUP, "its exported functions do not reveal %s, %s",
			 what_is_missing(layout),
			 sources.dwarf ? "nor does its debug information"
				       : "and it has no debug information");
}

static int derive_postgresql(const struct exports *exports, struct layout *layout,
			     struct error *err)
{
	struct place *fields = layout->fields;

	layout->dialect = SQL_POSTGRESQL;
	fields[SESSION_ID] = variable_named(exports, "MyProcPid");
	fields[SESSION_TEXT] = variable_named(exports, "debug_query_string");
	fields[SESSION_CLIENT] = variable_named(exports, "MyProcPort");
	fields[SESSION_STAMP] = loaded_from(
		BASE_PROGRAM, follow(exports, "GetCurrentStatementStartTimestamp").result);
	fields[SESSION_IN_TRANSACTION] = loaded_from(
		BASE_PROGRAM, follow(exports, "IsTransactionOrTransactionBlock").result);
	if (!fields[SESSION_ID].base || fields[SESSION_TEXT].size != 8 ||
	    !fields[SESSION_CLIENT].base)
		return error_set(err, ENOTSUP, "it does not keep its session in global variables");
	return 0;
}

int layout_derive(const struct binary *program, const struct debug_dirs *dirs,
		  struct layout *layout, struct error *err)
{
	struct exports exports;

	*layout = (struct layout){ SQL_MYSQL };
	if (gelf_getclass(program->elf) != ELFCLASS64)
		return error_set(err, ENOTSUP, "it is not a 64-bit program");
	exports_init(&exports, program);

	bool is_postgresql = has_export(&exports, "debug_query_string");

	if (!is_postgresql && !has_export(&exports, "thd_get_thread_id"))
		return error_set(err, ENOTSUP, "it is not MariaDB, MySQL or PostgreSQL");
	if (program->machine != EM_X86_64)
		return error_set(err, ENOTSUP, "queries can be read on x86-64 only");
	return is_postgresql ? derive_postgresql(&exports, layout, err)
			     : derive_threaded(&exports, dirs, layout, err);
}
