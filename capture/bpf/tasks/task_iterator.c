#include "capture/bpf/tasks/task_iterator.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/embed.h"
#include "capture/bpf/bpf_loader.h"
#include "capture/bpf/kernel_btf.h"
#include "capture/bpf/tasks/task_record.h"

EMBED_FILE(iterator_image, BPF_OBJECTS "/task_iterator.bpf.o")

#define PROGRAM "scan_task"
/* The kernel fills this much at a time, with whole records. */
#define RECORDS_PER_READ (32 * KIB / sizeof(struct task_record))

struct task_iterator {
	struct task_scanner scanner;
	const struct notices *notices;
	int program_fd;
};

static const char *const number_paths[TASK_NUMBER_COUNT] = {
	[TASK_RUN_TIME] = "se.sum_exec_runtime",
	[TASK_RUN_DELAY] = "sched_info.run_delay",
	[TASK_RUN_COUNT] = "sched_info.pcount",
	[TASK_VOLUNTARY_BEFORE] = "nvcsw",
	[TASK_INVOLUNTARY_BEFORE] = "nivcsw",
	[TASK_STATE] = "__state",
	[TASK_ON_CPU] = "on_cpu",
	[TASK_VOLUNTARY_AFTER] = "nvcsw",
	[TASK_INVOLUNTARY_AFTER] = "nivcsw",
	[TASK_EXIT_STATE] = "exit_state",
	[TASK_CPU] = "thread_info.cpu",
	[TASK_EXEC_START] = "se.exec_start",
	[TASK_NAME] = "comm",
	[TASK_REST_OF_NAME] = "comm",
};

struct layout {
	struct kernel_member numbers[TASK_NUMBER_COUNT];
	uint32_t constants[LAYOUT_COUNT];
};

static int find_layout(const struct kernel_btf *btf, struct layout *layout, struct error *err)
{
	uint32_t task = kernel_btf_struct(btf, "task_struct");
	struct kernel_member pid, level, ids, id;

	for (size_t i = 0; i < TASK_NUMBER_COUNT; i++)
		if (!kernel_btf_member(btf, task, number_paths[i], &layout->numbers[i]) ||
		    layout->numbers[i].offset >= OFFSET_PLACEHOLDER)
			return error_set(err, ENOTSUP, "this kernel's tasks have no %s",
					 number_paths[i]);
	layout->numbers[TASK_NAME].size = layout->numbers[TASK_REST_OF_NAME].size =
		sizeof(uint64_t);
	layout->numbers[TASK_REST_OF_NAME].offset += sizeof(uint64_t);
	if (!kernel_btf_member(btf, task, "thread_pid", &pid) ||
	    !kernel_btf_member(btf, pid.type, "level", &level) ||
	    !kernel_btf_member(btf, pid.type, "numbers", &ids) ||
	    !kernel_btf_member(btf, ids.type, "nr", &id))
		return error_set(err, ENOTSUP, "this kernel keeps ids in an unknown way");
	layout->constants[LAYOUT_THREAD_PID] = pid.offset;
	layout->constants[LAYOUT_PID_LEVEL] = level.offset;
	layout->constants[LAYOUT_PID_FIRST_NUMBER] = ids.offset + id.offset;
	layout->constants[LAYOUT_PID_NUMBER_SIZE] = ids.size;
	return 0;
}

static uint8_t load_opcode(uint32_t size)
{
	static const uint8_t narrow[] = { [1] = BPF_B, [2] = BPF_H, [4] = BPF_W };

	return BPF_LDX | BPF_MEM | (size < ARRAY_LEN(narrow) ? narrow[size] : BPF_DW);
}

static void replace_placeholders(struct bpf_insn *code, size_t count, const struct layout *layout)
{
	for (struct bpf_insn *insn = code; insn < code + count; insn++) {
		uint32_t number = (uint32_t)insn->off - OFFSET_PLACEHOLDER;
		uint32_t constant = (uint32_t)insn->imm - CONSTANT_PLACEHOLDER;

		if (insn->code == load_opcode(sizeof(uint64_t)) && number < TASK_NUMBER_COUNT) {
			insn->code = load_opcode(layout->numbers[number].size);
			insn->off = (int16_t)layout->numbers[number].offset;
		} else if (insn->code == (BPF_ALU64 | BPF_MOV | BPF_K) && constant < LAYOUT_COUNT) {
			insn->imm = (int32_t)layout->constants[constant];
		}
	}
}

/* Returns the program's descriptor. */
static int load_program(struct error *err)
{
	CLEANUP(kernel_btf_close) struct kernel_btf btf = { 0 };
	CLEANUP(bpf_loader_close) struct bpf bpf = { 0 };
	struct layout layout;
	int rc = kernel_btf_open(&btf);

	if (rc < 0)
		return error_system(err, -rc, "cannot read " KERNEL_BTF_PATH);
	rc = find_layout(&btf, &layout, err);
	if (rc == 0)
		rc = bpf_loader_open(&bpf, iterator_image(), err);
	if (rc < 0)
		return rc;

	const struct bpf_program *program = program_named(bpf, PROGRAM);
	size_t count = bpf_program__insn_cnt(program);
	AUTO_FREE struct bpf_insn *code = must_alloc(count, sizeof(*code));
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_ITER,
		    .attach_btf_id = kernel_btf_function(&btf, "bpf_iter_task"));

	memcpy(code, bpf_program__insns(program), count * sizeof(*code));
	replace_placeholders(code, count, &layout);
	rc = bpf_prog_load(BPF_PROG_TYPE_TRACING, PROGRAM, "GPL", code, count, &options);
	return rc < 0 ? error_system(err, -rc, "the kernel refuses it") : rc;
}

/* As the kernel's task_state_index() has it. */
static char state_letter(uint64_t state)
{
	enum { SLEEPING = 1, DISK = 2, STOPPED = 4, TRACED = 8, NO_LOAD = 0x400 };
	enum { RT_LOCK_WAIT = 0x1000, FROZEN = 0x8000 };

	if (state & (RT_LOCK_WAIT | FROZEN))
		return 'D';
	if (state & TRACED)
		return 't';
	if (state & STOPPED)
		return 'T';
	if (state & DISK)
		return state & NO_LOAD ? 'I' : 'D';
	return state & SLEEPING ? 'S' : 'R';
}

/* As /proc/TID/syscall has it. */
static void decode_registers(const struct task_record *record, struct scanned_task *task)
{
	enum { X86_64_NUMBER_WORD = 15, AARCH64_FIRST_ARG_WORD = 34, AARCH64_NUMBER_WORD = 35 };
	const struct arch *arch = arch_of_host();
	uint64_t words[AARCH64_NUMBER_WORD + 1] = { 0 };
	bool is_aarch64 = arch == &arch_aarch64;

	memcpy(words, record->registers, sizeof(record->registers));
	arch->load_prstatus(&task->regs, words);

	int32_t number = (int32_t)words[is_aarch64 ? AARCH64_NUMBER_WORD : X86_64_NUMBER_WORD];

	task->syscall = (struct task_syscall){ .number = number < 0 ? NO_SYSCALL : number,
					       .sp = task->regs.values[arch->sp],
					       .pc = task->regs.pc };
	for (size_t i = 0; i < SYSCALL_ARG_COUNT && number >= 0; i++)
		task->syscall.args[i] = task->regs.values[arch->syscall_args[i]];
	if (is_aarch64 && number >= 0)
		task->syscall.args[0] = words[AARCH64_FIRST_ARG_WORD];
}

static void decode(const struct task_record *record, int64_t time_ns, struct scanned_task *task)
{
	const __u64 *numbers = record->numbers;

	*task = (struct scanned_task){
		.summary = { .tid = (pid_t)record->tid,
			     .state = state_letter(numbers[TASK_STATE]),
			     .cpu = (int)numbers[TASK_CPU],
			     .progress =
				     task_progress(numbers[TASK_RUN_TIME], numbers[TASK_RUN_DELAY],
						   numbers[TASK_RUN_COUNT]),
			     .left_cpu_at = (int64_t)numbers[TASK_EXEC_START],
			     .read_at_ns = time_ns },
		.is_on_cpu = numbers[TASK_ON_CPU],
		.switches_before =
			numbers[TASK_VOLUNTARY_BEFORE] + numbers[TASK_INVOLUNTARY_BEFORE],
		.switches_after = numbers[TASK_VOLUNTARY_AFTER] + numbers[TASK_INVOLUNTARY_AFTER],
	};
	memcpy(task->summary.name, &numbers[TASK_NAME], sizeof(task->summary.name) - 1);
	decode_registers(record, task);
}

static void iterate(int program_fd, enum scan_scope scope, pid_t id, scanned_task_fn *take,
		    void *context)
{
	/* The member `task` of union bpf_iter_link_info, which headers before Linux 6.1 lack. */
	struct {
		uint32_t tid, pid, unused[2];
	} wanted = { .tid = scope == SCAN_THREAD ? id : 0, .pid = scope == SCAN_PROCESS ? id : 0 };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = (void *)&wanted,
		    .iter_info_len = sizeof(wanted));
	/* With no id at all, the kernel would give every thread of the host. */
	AUTO_CLOSE int link =
		id > 0 ? bpf_link_create(program_fd, 0, BPF_TRACE_ITER, &options) : -1;
	AUTO_CLOSE int fd = link < 0 ? link : bpf_iter_create(link);
	struct task_record records[RECORDS_PER_READ];
	struct scanned_task task;
	ssize_t len;

	if (fd < 0)
		return;
	while ((len = read(fd, records, sizeof(records))) > 0 && len % sizeof(*records) == 0) {
		int64_t time_ns = monotonic_ns();

		for (size_t i = 0; i < len / sizeof(*records); i++) {
			if (records[i].has_failed || records[i].numbers[TASK_EXIT_STATE])
				continue;
			decode(&records[i], time_ns, &task);
			take(context, &task);
		}
	}
}

static void look_for_ourselves(void *is_found, const struct scanned_task *task)
{
	if (task->summary.tid == getpid() && task->is_on_cpu && task->summary.state == 'R' &&
	    task->summary.progress)
		*(bool *)is_found = true;
}

static int check_ourselves(struct error *err)
{
	enum { SYS_ADMIN_BIT = 21, BPF_BIT = 39 };
	CLEANUP(buf_deinit) struct buf status = { 0 };
	uint64_t capabilities = 0;

	buf_read_file(&status, AT_FDCWD, "/proc/self/status", MIB);

	struct slice ids = status_field(&status, "NSpid");
	struct slice effective = status_field(&status, "CapEff");

	/* The iterator takes ids as they are in our own pid namespace. */
	if (!status.len || memchr(ids.ptr, '\t', ids.len))
		return error_set(err, ENOTSUP, "/proc belongs to another pid namespace");
	/* This saves reading the BTF for a load that must fail. */
	slice_take_hex(&effective, &capabilities);
	if (!(capabilities >> SYS_ADMIN_BIT & 1) && !(capabilities >> BPF_BIT & 1))
		return error_set(err, EPERM, "it needs root, or CAP_BPF and CAP_PERFMON");
	return 0;
}

static int load_and_try(struct error *err)
{
	bool is_found = false;
	int rc = check_ourselves(err);
	int fd = rc < 0 ? rc : load_program(err);

	if (fd < 0)
		return fd;
	/* An older kernel refuses a process's id, but would ignore a thread's. */
	iterate(fd, SCAN_PROCESS, getpid(), look_for_ourselves, &is_found);
	if (is_found)
		return fd;
	close(fd);
	return error_set(err, ENOTSUP, "it does not work before Linux 6.1");
}

static struct task_iterator *iterator_of(struct task_scanner *scanner)
{
	return CONTAINER_OF(scanner, struct task_iterator, scanner);
}

static void load(struct task_scanner *scanner)
{
	struct task_iterator *iterator = iterator_of(scanner);
	struct error err;

	iterator->program_fd = load_and_try(&err);
	scanner->state = iterator->program_fd < 0 ? SCANNER_UNAVAILABLE : SCANNER_READY;
	if (iterator->program_fd < 0 && getenv("STACKPMP_BPF_LOG"))
		notice_warn(iterator->notices, "no BPF task iterator: %s", err.message);
}

static void scan(struct task_scanner *scanner, enum scan_scope scope, pid_t id,
		 scanned_task_fn *take, void *context)
{
	iterate(iterator_of(scanner)->program_fd, scope, id, take, context);
}

static void destroy(struct task_scanner *scanner)
{
	struct task_iterator *iterator = iterator_of(scanner);

	close_indirect(&iterator->program_fd);
	free(iterator);
}

struct task_scanner *task_iterator_create(const struct notices *notices)
{
	struct task_iterator *iterator = must_alloc(1, sizeof(*iterator));

	*iterator = (struct task_iterator){
		.scanner = { .scan = scan, .load = load, .destroy = destroy },
		.notices = notices,
		.program_fd = -1
	};
	return &iterator->scanner;
}
