/* The lines of gdb's text that introduce threads, and stackpmp's for processes and modules. */
#pragma once

#include "samples/sample.h"

struct gdb_thread_header {
	int32_t pid, tid; /* 0 if the line does not tell */
	struct slice name;
	struct slice fields; /* what follows the colon */
};

/* Reads "Thread 2 (Thread 0x7f00 (LWP 52) "name"):" in any of its forms. */
bool gdb_parse_thread_header(struct slice line, struct gdb_thread_header *header);
/* Reads "[Current thread is 1 (...)]" and "[Switching to thread 1 (...)]". */
bool gdb_parse_current_thread(struct slice line, struct gdb_thread_header *header);

/* These take what samples/text_fields.h describes, and set only what the text tells. */
void gdb_parse_sample_fields(struct profile *p, struct slice text, struct sample *sample);
uint64_t gdb_parse_goroutine(struct slice text); /* 0 if the text has none */
void gdb_parse_process_line(struct profile *p, struct slice line, struct thread *process,
			    struct origin *origin);
void gdb_parse_module_line(struct profile *p, struct slice line, struct module *module);
