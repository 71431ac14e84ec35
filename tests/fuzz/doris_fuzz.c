/* Doris's pipeline traces. */
#include "tests/fuzz/log_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_log(&doris_format, data, size);
}
