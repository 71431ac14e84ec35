/* Both BPF and user code include this. */
#pragma once

#define MAX_FIELDS 6
#define MAX_FIELD_STEPS 2
#define MAX_NESTING 1024

/* With their NULs. The first text of an event is often a query, and gets more room. */
#define FIRST_TEXT_SIZE 1024
#define LATER_TEXT_SIZE 256
#define MAX_TEXT_FIELDS 4
