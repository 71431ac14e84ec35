#include "cmd/unwind_options.h"

#include "cmd/messages.h"

static int set_unwinder(void *field, const char *value, struct error *err)
{
	bool *use_libunwind = field;

	*use_libunwind = strcmp(value, "libunwind") == 0;
	if (!*use_libunwind && strcmp(value, "native") != 0)
		return error_set(err, EINVAL, "unknown unwinder '%s'; choose native or libunwind",
				 value);
	return 0;
}

#define FIELD(name) offsetof(struct unwinder_options, name)

static const struct option_spec specs[] = {
	{ "unwinder", 0, "NAME", set_unwinder, FIELD(use_libunwind),
	  "native (default), or libunwind for a second opinion" },
	{ 0 },
};

const struct option_group unwind_option_group = { "Stacks and symbols", specs };

struct unwinder_options default_unwinder_options(void)
{
	return (struct unwinder_options){ .symbols.notices = &stderr_notices };
}
