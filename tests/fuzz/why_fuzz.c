/* Any graph of waits among a few parties, as a damaged file or a torn read may give. */
#include "summarize/why/verdict_json.h"
#include "summarize/why/verdict_screen.h"
#include "tests/fuzz/fuzz.h"

#define STEP_LEN 6

struct scene {
	struct sink sink;
	struct diagnosis diagnosis;
};

static void add_event(struct sink *sink, const struct event *event)
{
	parties_add_event(&CONTAINER_OF(sink, struct scene, sink)->diagnosis.parties, event);
}

static string_id word(struct profile *p, uint8_t byte)
{
	static const char *const words[] = {
		"",
		"row lock",
		"mutex",
		"join",
		"pipe",
		"socket",
		"file",
		"cgroup",
		"flush",
		"exclusive",
		"futex",
		"child",
		CAUSE_FULL_DISK,
		"\033[2J\n",
		"write",
		"SELECT a, b, (SELECT c FROM d), 'e FROM f', g, h, i, j, k, l, m, n FROM t",
	};

	return profile_add_text(p, words[byte % ARRAY_LEN(words)]);
}

static struct party party_of(struct profile *p, uint8_t byte)
{
	int32_t number = byte & 15;

	return (struct party){ .pid = byte >> 7,
			       .tid = byte & 16 ? number : 0,
			       .connection_id = byte & 32 ? number : 0,
			       .xid = (byte & 112) == 64 ? word(p, byte) : 0 };
}

static void add_step(struct scene *scene, const struct fact_sink *to, const uint8_t *step)
{
	struct profile *p = to->profile;
	const struct party party = party_of(p, step[1]);
	const struct blocker blockers[] = {
		{ .party = party_of(p, step[2]),
		  .role = step[3] & 3,
		  .mode = word(p, step[3] >> 4) },
		{ .party = party_of(p, step[5]), .role = step[3] >> 2 & 3 },
	};
	const struct thread thread = { .pid = party.pid, .tid = party.tid };
	const struct sample sample = { .weight = 1,
				       .stack = profile_add_unread_stack(p, "made up"),
				       .thread = profile_add_thread(p, &thread),
				       .state = step[2] % (STATE_RUNNABLE + 1),
				       .flags = step[3] & 7,
				       .query = word(p, step[4]),
				       .connection_id = party.connection_id };
	const struct db_session session = { .party = party,
					    .flags = step[2] & 7,
					    .statement = word(p, step[3]),
					    .release = word(p, step[4]),
					    .cancel = word(p, step[4] >> 4),
					    .idle_ns = step[5] * NS_PER_MS };
	const struct wait wait = { .waiter = party,
				   .kind = word(p, step[4]),
				   .mode = word(p, step[4] >> 4),
				   .waited_ns = step[5] * NS_PER_MS,
				   .flags = step[0] >> 6,
				   .blockers = blockers,
				   .blocker_count = (step[0] >> 3 & 7) % 3 };

	if (step[0] % 8 == 0)
		parties_add_sample(&scene->diagnosis.parties, &sample);
	else if (step[0] % 8 == 1)
		emit_db_session(to, &session);
	else if (step[0] % 8 == 2)
		emit_cause(to, &(struct cause){ .party = party,
						.name = word(p, step[2]),
						.text = word(p, step[3]),
						.release = word(p, step[4]) });
	else if (step[0] % 8 == 3)
		emit_db_server(to,
			       &(struct db_server){ .pid = party.pid, .max_connections = step[2] });
	else
		emit_wait(to, &wait, NULL);
}

static void check(const struct diagnosis *diagnosis)
{
	CLEANUP(labeler_deinit) struct labeler labeler = { .profile = diagnosis->parties.profile };
	CLEANUP(screen_deinit) struct screen screen = { .columns = 60 };
	CLEANUP(buf_deinit) struct buf json = { 0 };
	const struct chain_screen chains = { .parties = &diagnosis->parties,
					     .labeler = &labeler,
					     .screen = &screen };

	add_diagnosis_json(&json, diagnosis);
	add_paragraphs(&screen, &diagnosis->headline);
	for (size_t i = 0; i < diagnosis->stalls.list.len; i++) {
		const struct stall *stall = diagnosis->stalls.list.items[i];

		FUZZ_CHECK(stall->ends.list.len && stall->waiter_count);
		add_stall_with_advice(&chains, diagnosis, i);
	}
	FUZZ_CHECK(!strchr(buf_text(&screen.text), '\033'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* To read the shipped rules takes far longer than a run, and the words are few. */
	static struct profile profile;
	static struct rules *rules;

	if (!rules) {
		profile_init(&profile);
		rules = rules_create(&profile);
	}

	struct scene scene = {
		.sink.add_event = add_event,
		.diagnosis.parties = { .profile = &profile, .rules = rules },
	};
	const struct fact_sink to = { .profile = &profile, .sink = &scene.sink };

	for (size_t at = 0; at + STEP_LEN <= size; at += STEP_LEN)
		add_step(&scene, &to, data + at);
	diagnose(&scene.diagnosis);
	check(&scene.diagnosis);
	diagnosis_clear(&scene.diagnosis);
	return 0;
}
