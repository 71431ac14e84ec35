/* ROS 2's traces, as babeltrace2 prints them. */
#include "tests/fuzz/log_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_log(&ros2_format, data, size);
}
