#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buf.h"
#include "samples/names.h"

static const char *const cases[][2] = {
	{ "main", "main" },
	{ "_Random", "_Random" },
	{ "_ZN4Gate4waitEi", "Gate::wait" },
	{ "__ZN4Gate4waitEi", "Gate::wait" },
	{ "_ZN4Gate4waitEi.isra.0.cold", "Gate::wait" },
	{ "_ZN4Gate4waitEi@plt", "Gate::wait@plt" },
	{ "_ZThn8_N4Gate4waitEi", "non-virtual thunk to Gate::wait" },
	{ "_ZN4Gate4nameB5cxx11Ev", "Gate::name" },
	{ "_ZZ4mainENKUliE_clEi", "main::{lambda#1}::operator()" },
	{ "_ZN12_GLOBAL__N_14loadEv", "(anonymous namespace)::load" },
	{ "_Z3addIiEDTplfp_fp0_ET_S1_", "add" },
	{ "_Z4pickIiEPFvcET_", "pick" },
	{ "_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place" },
	{ "_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.12", "core::ptr::drop_in_place" },
	{ "mill::Hopper$LT$T$GT$::fill::h861cdd3ac40d19a8", "mill::Hopper::fill" },
	{ "_$LT$mill..Wheel$u20$as$u20$mill..Turn$GT$::turn", "<mill::Wheel as mill::Turn>::turn" },
	{ "mill::run::_$u7b$$u7b$closure$u7d$$u7d$::h861cdd3ac40d19a8", "mill::run::{{closure}}" },
	{ "_RINvCs1234_4mill4pumpmEB2_", "mill::pump" },
	{ "read@GLIBC_2.2.5", "read" },
	{ "read@@GLIBC_2.2.5", "read" },
	{ "f.cold", "f" },
	{ "f.constprop.0.isra.0", "f" },
	{ "f.part.0.lto_priv.3", "f" },
	{ "f(int) [clone .part.0] [clone .cold]", "f" },
	{ "f._omp_fn.0", "f._omp_fn.0" },
	{ "std::vector<int> const& ns::get<int>(int) const &", "ns::get" },
	{ "char *ns::get<char>(int)", "ns::get" },
	{ "unsigned long (anonymous namespace)::f<3>()", "(anonymous namespace)::f" },
	{ "decltype(auto) f<int>(int)", "f" },
	{ "void (Rack::*pick<int>(int))(long)", "pick" },
	{ "std::enable_if<(N)<(3), void>::type f<2>()", "f" },
	{ "Call<void (Rack::*)(long)>::run()", "Call::run" },
	{ "std::function<void ()>::operator()() const", "std::function::operator()" },
	{ "Dial<(Mode)2, '>'>::spin", "Dial::spin" },
	{ "Sort<&Row::operator< >::run()", "Sort::run" },
	{ "wait_for<writer(log_t*)::<lambda(bool)> >", "wait_for" },
	{ "writer(log_t*)::<lambda(bool)>::operator()", "writer::<lambda>::operator()" },
	{ "A::f() const::{lambda(auto:1)#2}::operator()<int>(int) const",
	  "A::f::{lambda#2}::operator()" },
	{ "std::ostream& operator<< <char>(std::ostream&, char)", "operator<<" },
	{ "bool operator< <int>(A<int>, A<int>)", "operator<" },
	{ "operator<<int>", "operator<" },
	{ "A::operator->() const", "A::operator->" },
	{ "A::operator<=>(A)", "A::operator<=>" },
	{ "A::operator[](int)", "A::operator[]" },
	{ "operator new[](unsigned long)", "operator new[]" },
	{ "operator\"\" _km(long double)", "operator\"\" _km" },
	{ "A::operator char const*() const", "A::operator char const*" },
	{ "A::operator std::vector<int>() const", "A::operator std::vector" },
	{ "A::operator void (*)(int)() const", "A::operator void (*)(int)" },
	{ "my_operator(int)", "my_operator" },
	{ "A<int>::~A()", "A::~A" },
	{ "<alloc::vec::Vec<T> as core::ops::Drop>::drop",
	  "<alloc::vec::Vec as core::ops::Drop>::drop" },
	{ "<F as Run<fn() -> u8>>::call::h0123456789abcdef", "<F as Run>::call" },
	{ "core::slice::<impl [T]>::sort", "core::slice::<impl [T]>::sort" },
	{ "std::rt::lang_start::{{closure}}", "std::rt::lang_start::{{closure}}" },
	{ "mill::{impl#2}::run<u8>", "mill::{impl#2}::run" },
	{ "main.(*T).f", "main.(*T).f" },
	{ "main.(*T[go.shape.int]).f", "main.(*T).f" },
	{ "net/http.init.0", "net/http.init.0" },
	{ "-[Wheel(Spare) turn:by:]", "-[Wheel(Spare) turn:by:]" },
	{ "void java.lang.Thread.run()", "java.lang.Thread.run" },
	{ "Ljava/lang/String;::<init>", "Ljava/lang/String;::<init>" },
	{ "call stub", "call stub" },
	{ SIGNAL_FRAME_NAME, SIGNAL_FRAME_NAME },
};

static struct profile profile;

static struct frame named(struct slice symbol)
{
	struct frame frame = { 0 };

	frame_set_function(&profile, &frame, symbol);
	return frame;
}

static const char *short_name_of(const char *symbol)
{
	return profile_text(&profile, named(slice_of(symbol)).name);
}

static void shortens_symbols_signatures_and_short_names_alike(void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		string_id signature = named(slice_of(cases[i][0])).signature;

		assert_string_equal(short_name_of(cases[i][0]), cases[i][1]);
		assert_string_equal(short_name_of(cases[i][1]), cases[i][1]);
		if (signature)
			assert_string_equal(short_name_of(profile_text(&profile, signature)),
					    cases[i][1]);
	}
}

static void keeps_the_signature_where_it_says_more(void **state)
{
	struct frame frame = named(slice_of("_ZNK4Gate4waitEi@@V1"));

	assert_string_equal(profile_text(&profile, frame.signature), "Gate::wait(int) const@@V1");
	assert_int_equal(frame.flags, FRAME_VERSIONED);
	assert_int_equal(named(slice_of("read@V1")).flags, 0);
	assert_int_equal(named(slice_of("main")).signature, 0);
}

static void any_part_of_a_name_is_still_a_name(void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		for (size_t len = 1; len <= strlen(cases[i][0]); len++) {
			AUTO_FREE char *unterminated = must_alloc(len, 1);

			memcpy(unterminated, cases[i][0], len);
			assert_int_not_equal(named((struct slice){ unterminated, len }).name, 0);
		}
	}
}

static void demangles_long_symbols_but_not_explosive_ones(void **state)
{
	CLEANUP(buf_deinit) struct buf symbol = { 0 };

	buf_add_text(&symbol, "_Z1f3000");
	for (int i = 0; i < 3000; i++)
		buf_add_char(&symbol, 'i');
	assert_string_equal(short_name_of(buf_text(&symbol)), "f");

	/* Each parameter holds the one before it twice. */
	buf_clear(&symbol);
	buf_add_text(&symbol, "_Z1f1AIiiE");
	for (const char *c = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *c; c++)
		buf_format(&symbol, "S_IS%c_S%c_E", *c, *c);
	assert_string_equal(short_name_of(buf_text(&symbol)), buf_text(&symbol));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shortens_symbols_signatures_and_short_names_alike),
		cmocka_unit_test(keeps_the_signature_where_it_says_more),
		cmocka_unit_test(any_part_of_a_name_is_still_a_name),
		cmocka_unit_test(demangles_long_symbols_but_not_explosive_ones),
	};

	profile_init(&profile);

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	profile_deinit(&profile);
	return failures;
}
