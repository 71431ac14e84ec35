/* A call chain through the kinds of C++ name that need shortening. */
#include "tests/targets/chain.h"

namespace
{
FRAME void park()
{
	AT_NAMED("(anonymous namespace)::park", SLEEP);
}
} // namespace

namespace storage
{
template <typename Key, int Size> struct Table {
	INLINED void lock() const
	{
		AT_NAMED("storage::Table::lock", park());
	}

	FRAME bool operator()(const Key &key) const
	{
		AT_NAMED("storage::Table::operator()", lock());
		return key == Size;
	}

	FRAME Table &operator<<(Key key)
	{
		AT_NAMED("storage::Table::operator<<", (*this)(key));
		return *this;
	}
};

template <typename Key> FRAME Key insert(Key key)
{
	Table<Key, 4> table;

	AT_NAMED("storage::insert", table << key);
	return key;
}

struct Session {
	FRAME ~Session()
	{
		AT_NAMED("storage::Session::~Session", insert(1L));
	}
};
} // namespace storage

FRAME static void *serve(void *chain)
{
	own_chain = static_cast<struct chain *>(chain);
	AT(storage::Session());
	return nullptr;
}

int main()
{
	target_init();
	run_chain("asleep", serve, "cxx_chain.cc");
	announce("ready");
	sleep_forever();
}
