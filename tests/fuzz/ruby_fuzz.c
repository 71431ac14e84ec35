/* Ruby's timeline logs. */
#include "tests/fuzz/log_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_log(&ruby_timeline_format, data, size);
}
