/* libunwind's remote interface, pointed at a snapshot instead of at a live process. */
#include <libunwind.h>

#include "unwind/walk/fde_index.h"
#include "unwind/walk/walk.h"

/* Exported, though in no header: the only way to have libunwind search a table that we found. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *,
			       int, void *);

/* Where libunwind is told that the search table lies. No process maps this. */
#define TABLE_ADDR UINT64_C(0x8000000000000000)

struct target {
	struct space *space;
	const struct snapshot *snap;
	const struct region *last_code; /* whose unwind tables libunwind is reading */
	struct slice last_table;
	bool wanted_unknown_reg;
	bool wanted_more_stack;
};

static int find_proc_info(unw_addr_space_t as, unw_word_t ip, unw_proc_info_t *info,
			  int need_unwind_info, void *arg)
{
	struct target *target = arg;
	const struct region *region = space_code_at(target->space, ip);
	struct fde_table table;

	if (!region || !region->binary || !fde_table_of(region->binary, &table))
		return -UNW_ENOINFO;
	target->last_code = region;
	target->last_table = table.entries;

	unw_dyn_info_t found = {
		.start_ip = region->start,
		.end_ip = region->end,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = table.base + region->bias,
			   .table_data = TABLE_ADDR,
			   .table_len = table.entries.len / sizeof(unw_word_t) },
	};

	return search_unwind_table(as, ip, &found, info, need_unwind_info, arg);
}

static int access_mem(unw_addr_space_t as, unw_word_t addr, unw_word_t *word, int write, void *arg)
{
	struct target *target = arg;
	const struct region *code = target->last_code;

	if (write)
		return -UNW_EINVAL;
	if (snapshot_read_word(target->snap, addr, word))
		return 0;

	struct slice bytes = code ? binary_bytes_at(code->binary, addr - code->bias) : slice_of("");

	if (addr - TABLE_ADDR < target->last_table.len)
		bytes = slice_between(target->last_table.ptr + (addr - TABLE_ADDR),
				      slice_end(target->last_table));
	if (bytes.len) {
		*word = 0;
		memcpy(word, bytes.ptr, MIN(bytes.len, sizeof(*word)));
		return 0;
	}
	if (space_read_code(target->space, addr, word, sizeof(*word)))
		return 0;
	target->wanted_more_stack = true;
	return -UNW_EINVAL;
}

/* libunwind numbers the general registers as DWARF does, and the pc after them. */
static int access_reg(unw_addr_space_t as, unw_regnum_t reg, unw_word_t *value, int write,
		      void *arg)
{
	struct target *target = arg;
	const struct registers *regs = &target->snap->regs;
	bool is_pc = reg == target->space->arch->reg_count;

	if (write || (!is_pc && !register_is_known(regs, reg))) {
		target->wanted_unknown_reg = true;
		return -UNW_EBADREG;
	}
	*value = is_pc ? regs->pc : regs->values[reg];
	return 0;
}

static void put_unwind_info(unw_addr_space_t as, unw_proc_info_t *info, void *arg)
{
}

static int no_dynamic_info(unw_addr_space_t as, unw_word_t *addr, void *arg)
{
	return -UNW_ENOINFO;
}

static int no_fpreg(unw_addr_space_t as, unw_regnum_t reg, unw_fpreg_t *value, int write, void *arg)
{
	return -UNW_EBADREG;
}

/* libunwind gives the addresses. Our rules only mark signal frames and the outermost one. */
static enum stack_end add_frames(struct rulebook *book, struct target *target, unw_cursor_t *cursor,
				 struct walk *out)
{
	for (bool interrupted = true; out->frames.len < MAX_STACK_DEPTH;) {
		unw_word_t addr = 0, sp = 0;

		unw_get_reg(cursor, UNW_REG_IP, &addr);
		unw_get_reg(cursor, UNW_REG_SP, &sp);
		out->last_sp = sp;

		const struct region *region =
			space_code_at(target->space, lookup_addr(addr, interrupted));

		if (!region)
			return STACK_BAD_ADDRESS;

		const struct rule *rule = region->binary ? rulebook_find(book, target->space,
									 region, addr, interrupted)
							 : NULL;
		uint32_t flags = interrupted ? FRAME_INTERRUPTED : 0;

		interrupted = rule && rule->is_signal_frame;
		VEC_PUSH(&out->frames, { .addr = addr,
					 .module = region->module,
					 .flags = flags | (interrupted ? FRAME_SIGNAL : 0) });
		if (rule && rule->source == RULE_CFI &&
		    rule->return_addr.kind == LOCATION_UNDEFINED)
			return STACK_COMPLETE;
		target->wanted_unknown_reg = target->wanted_more_stack = false;
		if (unw_step(cursor) > 0)
			continue;
		if (target->wanted_unknown_reg)
			return STACK_UNKNOWN_REG;
		return target->wanted_more_stack ? STACK_PAST_COPY : STACK_NO_RULE;
	}
	return STACK_DEPTH_LIMIT;
}

void walk_stack_with_libunwind(struct rulebook *book, struct space *space,
			       const struct snapshot *snap, struct walk *out)
{
	unw_accessors_t accessors = {
		.find_proc_info = find_proc_info,
		.put_unwind_info = put_unwind_info,
		.get_dyn_info_list_addr = no_dynamic_info,
		.access_mem = access_mem,
		.access_reg = access_reg,
		.access_fpreg = no_fpreg,
	};
	struct target target = { .space = space, .snap = snap };
	unw_addr_space_t as = unw_create_addr_space(&accessors, 0);
	unw_cursor_t cursor;

	if (!as)
		out_of_memory();
	out->frames.len = 0;
	out->end = STACK_NO_RULE;
	if (space->arch == arch_of_host() && unw_init_remote(&cursor, as, &target) == 0)
		out->end = add_frames(book, &target, &cursor, out);
	if (!out->frames.len)
		VEC_PUSH(&out->frames, { .addr = snap->regs.pc, .flags = FRAME_INTERRUPTED });
	unw_destroy_addr_space(as);
}
