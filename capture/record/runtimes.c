#include "capture/record/runtimes.h"

#include "capture/runtimes/python.h"
#include "unwind/runtimes/python/interpreter.h"

static void begin_process(struct thread_table *table, struct program *program)
{
	if (!program->python)
		program->python = python_inspector_create(&(struct python_options){
			.notices = table->runtimes.notices, .warned = &table->runtimes.warned });
	program->observed = (struct observed_process){ .pid = program->pid,
						       .space = &program->process.space,
						       .unwinder = table->unwinder,
						       .live = &program->process };
	program->python->begin_process(program->python, &program->observed);
	program->python_knows_map = true;
}

void runtimes_turn_to(struct thread_table *table, struct program *program)
{
	struct thread_reader *reader = &program->reader;

	if (!table->runtimes.are_wanted)
		return;
	if (!program->python_knows_map)
		begin_process(table, program);
	if (reader->inspectors == program->python)
		reader->inspectors = program->python->next;
	if (!python_inspector_has_interpreter(program->python))
		return;
	program->python->next = reader->inspectors;
	reader->inspectors = program->python;
	if (!reader->observed)
		reader->observed = &program->observed;
}

void runtimes_note_sample(struct thread_table *table, struct program *program, int64_t time_ns)
{
	struct python_interpreter python;
	struct error ignored;

	if (!table->runtimes.are_wanted || table->runtimes.has_warned_of_samples ||
	    program->searched_code_count == program->sampled.code.len)
		return;
	program->searched_code_count = program->sampled.code.len;
	program->sample_ns = time_ns;
	table->runtimes.has_warned_of_samples =
		python_interpreter_find(&python, &program->sampled, &ignored) == 0;
	program->sample_ns = 0;
	if (table->runtimes.has_warned_of_samples)
		notice_warn(
			table->runtimes.notices,
			"in a recording only sleeping threads have Python frames; for those of running ones take snapshots, as with -i 100 -s 0.1");
}
