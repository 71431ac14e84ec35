#include "unwind/walk/generated.h"

#include "unwind/walk/hotspot.h"
#include "unwind/walk/way_out.h"

#define SLOT_COUNT 16384
#define COMPARED_BYTES 48
/* V8's baseline code begins by calling a routine that makes the frame for it. */
#define V8_PROLOGUE_SIZE 32

struct known_place {
	uint64_t fingerprint; /* 0 in an empty slot */
	struct generated_place place;
};

static void forget_place(struct generated_place *place)
{
	rule_destroy_indirect(&place->way_out);
	rule_destroy_indirect(&place->way_in);
}

void generated_places_deinit(struct generated_places *places)
{
	for (size_t i = 0; places->slots && i < SLOT_COUNT; i++)
		forget_place(&places->slots[i].place);
	free(places->slots);
	places->slots = NULL;
}

/* V8 gives every JavaScript function a frame record, also one that it enters in mid-loop. */
static bool is_javascript(struct slice name)
{
	return slice_starts_with(name, "JS:") || slice_starts_with(name, "LazyCompile:");
}

static bool owns_record(struct space *space, const struct perf_map_function *function,
			uint64_t addr, bool interrupted)
{
	const struct code_reader *reader = code_reader_of(space->arch);

	if (!reader->begins_with_frame_record)
		return false;
	if (reader->resumes_interpreter(space, addr))
		return true;
	/* It calls the JVM through stubs of its own, which make no frame. */
	if (hotspot_interprets(&space->hotspot, space, addr))
		return !interrupted || way_out_is_inside_frame(space, addr);
	if (!function->name.len)
		return false;
	return (reader->begins_with_frame_record(space, function->start, function->end) ||
		(is_javascript(function->name) && addr - function->start > V8_PROLOGUE_SIZE)) &&
	       way_out_is_inside_frame(space, addr);
}

static uint64_t fingerprint_of(struct space *space, uint64_t addr, bool interrupted,
			       uint64_t function_start)
{
	struct {
		uint64_t addr, interrupted, function_start;
		uint8_t code[COMPARED_BYTES];
	} key = { .addr = addr, .interrupted = interrupted, .function_start = function_start };

	/* At the end of a mapping the read is short, and the rest stays zero. */
	space->read(space, addr, key.code, sizeof(key.code));
	return hash_bytes(&key, sizeof(key)) | 1;
}

const struct generated_place *generated_place_at(struct generated_places *places,
						 struct space *space, uint64_t addr,
						 bool interrupted)
{
	struct perf_map_function function =
		perf_map_find(&space->perf_map, lookup_addr(addr, interrupted));
	uint64_t fingerprint = fingerprint_of(space, addr, interrupted, function.start);

	if (!places->slots)
		places->slots = must_alloc(SLOT_COUNT, sizeof(*places->slots));

	struct known_place *known = &places->slots[(fingerprint >> 1) % SLOT_COUNT];
	struct generated_place *place = &known->place;

	if (known->fingerprint == fingerprint)
		return place;
	forget_place(place);
	*known = (struct known_place){ .fingerprint = fingerprint };
	place->owns_record = owns_record(space, &function, addr, interrupted);
	if (!place->owns_record) {
		place->pops_record = way_out_pops_frame_record(space, addr);
		place->way_out = rule_from_way_out(space, addr, interrupted);
		if (function.name.len)
			place->way_in = rule_from_way_in(space, function.start, addr, interrupted);
	}
	return place;
}
