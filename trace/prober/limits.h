/* Both BPF and user code include this. */
#pragma once

#define MAX_FIELDS 6
#define MAX_FIELD_STEPS 2
#define MAX_TEXT_SIZE 1024 /* of all text fields of one event together */
#define MAX_NESTING 1024
