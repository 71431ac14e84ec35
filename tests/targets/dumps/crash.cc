/* Crashes below a known chain of calls, for a sanitizer or glog to report. */
#include <vector>
#ifdef WITH_GLOG
#include <glog/logging.h>
#endif

namespace depot
{
struct Bin {
	__attribute__((noinline)) int reserve(const std::vector<int> &counts,
					      volatile int *slot) const
	{
		return *slot + counts[0];
	}
};

__attribute__((noinline)) int place(volatile int *slot)
{
	return Bin().reserve({ 1 }, slot) + 1;
}
} // namespace depot

int main(int argc, char **argv)
{
#ifdef WITH_GLOG
	google::InitGoogleLogging(argv[0]);
	google::InstallFailureSignalHandler();
#endif
	return depot::place(argc > 1 ? &argc : nullptr);
}
