#include "cmd/serve/http/report_request.h"

#include "base/clock.h"
#include "cmd/messages.h"
#include "cmd/snapshot.h"

#define USUAL_PROFILE_NS (30 * NS_PER_S)
#define LONGEST_PROFILE_NS (300 * NS_PER_S)
#define MAX_PATTERN_STEPS 100000

/*
 * The options that a request may give, by name, so that no later option becomes one by accident.
 * None of them names a process, a file, a probe or a dumper.
 */
static const char *const allowed_options[] = {
	"tids", "thread-name", "state",	   "from",    "to",	"match",     "exclude",
	"hide", "lines",       "group-by", "no-idle", "frames", "show-tids",
};

static bool is_profile(enum report_kind kind)
{
	return kind == REPORT_CPU_PROFILE || kind == REPORT_WALL_PROFILE;
}

static bool is_allowed_option(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(allowed_options); i++)
		if (strcmp(name, allowed_options[i]) == 0)
			return true;
	return false;
}

int read_seconds(const struct parameter *parameter, int64_t most_ns, int64_t *ns, struct error *err)
{
	if (parameter->value && duration_parse(parameter->value, ns) && *ns >= NS_PER_S &&
	    *ns <= most_ns)
		return 0;
	return error_set(err, EINVAL, "%s must be from 1 to %.10g", parameter->name,
			 (double)most_ns / NS_PER_S);
}

static int refuse_parameter(const struct report_request *wanted, const char *name,
			    struct error *err)
{
	CLEANUP(buf_deinit) struct buf names = { 0 };

	buf_add_text(&names, is_profile(wanted->kind) ? "" : "format, ");
	buf_add_text(&names, report_is_snapshot(wanted->kind) ? "" : "seconds, ");
	for (size_t i = 0; i < ARRAY_LEN(allowed_options); i++)
		buf_format(&names, "%s%s", i ? ", " : "", allowed_options[i]);
	return error_set(err, EINVAL, "unknown parameter '%s'; choose among %s", name,
			 buf_text(&names));
}

int report_request_parse(struct report_request *wanted, enum report_kind kind,
			 struct request *request, const struct service *service, struct error *err)
{
	const char *usual_format = kind == REPORT_SNAPSHOT ? "summary"
				   : kind == REPORT_WHY	   ? "why"
				   : kind == REPORT_WINDOW ? "flame"
							   : "pprof";
	int64_t most_ns =
		MIN(service->settings->keep_ns, is_profile(kind) ? LONGEST_PROFILE_NS : INT64_MAX);
	int64_t length_ns = is_profile(kind) ? MIN(USUAL_PROFILE_NS, most_ns) : most_ns;
	int64_t now = service_now(service);
	int rc = 0;

	*wanted = (struct report_request){ .kind = kind,
					   .request = request,
					   .format = report_format_named(usual_format) };
	VEC_FOR_EACH (parameter, &request->parameters) {
		if (strcmp(parameter->name, "seconds") == 0 && !report_is_snapshot(kind))
			rc = read_seconds(parameter, most_ns, &length_ns, err);
		else if (strcmp(parameter->name, "format") == 0 && !is_profile(kind))
			rc = set_report_format(&wanted->format, parameter->value ?: "", err);
		else if (!is_allowed_option(parameter->name))
			rc = refuse_parameter(wanted, parameter->name, err);
		if (rc < 0)
			return rc;
	}
	if (kind == REPORT_WINDOW)
		wanted->times = (struct time_interval){ .from_ns = now - length_ns, .to_ns = now };
	else if (is_profile(kind))
		wanted->times = (struct time_interval){ .from_ns = now, .to_ns = now + length_ns };
	return 0;
}

static int apply_option(const struct option_set *sets, const struct parameter *parameter,
			struct error *err)
{
	const char *value = parameter->value;

	for (const struct option_set *set = sets; set->group; set++) {
		const struct option_spec *spec = option_in_group(set->group, parameter->name);

		if (!spec)
			continue;
		if (spec->value_name && !value)
			return error_set(err, EINVAL, "needs a value (%s)", spec->value_name);
		if (!spec->value_name && value && *value && strcmp(value, "1") != 0)
			return error_set(err, EINVAL, "takes no value but 1");
		return spec->set((char *)set->settings + spec->offset, value, err);
	}
	return 0;
}

static int apply_options(const struct request *request, bool has_queries,
			 struct pipeline_settings *settings, struct error *err)
{
	const struct option_set sets[] = { PIPELINE_OPTION_SETS(settings), { 0 } };

	VEC_FOR_EACH (parameter, &request->parameters) {
		int rc =
			is_allowed_option(parameter->name) ? apply_option(sets, parameter, err) : 0;

		if (rc < 0)
			return error_prefix(err, rc, "%s", parameter->name);
	}
	return has_queries ? 0 : pipeline_check_without_queries(settings, err);
}

static int take_snapshot(const struct service *service, const struct pipeline_settings *settings)
{
	const struct serve_settings *serving = service->settings;
	struct snapshot_settings snapshot = default_snapshot_settings();
	struct target_settings target = serving->target;

	if (!target.pid_list && !target_is_family(&target))
		target.pid = service->target.first_pid;
	target.takes_backends = settings->explains_waits;
	snapshot.no_stop = true;
	snapshot.queries = serving->recorder.queries;
	snapshot.kernel_frames = serving->recorder.kernel_frames;

	int status = snapshot_run(&snapshot, &target, &serving->recorder.unwinder, settings);

	return status == EXIT_DEADLOCK ? EXIT_DONE : status;
}

/* A scraper takes an error for a broken target, so an idle one gets a profile without samples. */
static int finish_profile(struct pipeline *pipeline, const struct service *service)
{
	struct error err;

	pipeline->profile.origin.period_ns = NS_PER_S / service->settings->recorder.hz;
	if (pipeline->report->finish(pipeline->report, &err) < 0 ||
	    output_sync(&pipeline->out, &err) < 0)
		return fail(&err);
	return EXIT_DONE;
}

static int report_window(const struct report_request *wanted, struct service *service,
			 const struct pipeline_settings *settings)
{
	struct pipeline pipeline;
	struct error err;

	if (pipeline_open(&pipeline, settings, &err) < 0)
		return fail(&err);
	if (is_profile(wanted->kind))
		pipeline.report_options.time_name =
			wanted->kind == REPORT_CPU_PROFILE ? "cpu" : "wall";

	int rc = window_read(&service->window, wanted->times, &pipeline.profile, &pipeline.sink,
			     &err);

	if (rc == 0 && is_profile(wanted->kind) && !patterns_have_failed())
		return finish_profile(&pipeline, service);
	if (rc == 0 && !pipeline.received.samples)
		rc = error_set(&err, ENODATA, "the window holds no samples");
	if (rc < 0)
		fail(&err);
	return pipeline_finish(&pipeline, rc < 0);
}

/* The exit of the forked process releases what is made here. */
int report_request_build(const struct report_request *wanted, struct service *service)
{
	struct pipeline_settings settings = { .output = { .format = wanted->format, .quiet = true },
					      .rules = service->settings->rules,
					      .is_about_locks = wanted->kind == REPORT_WHY,
					      .explains_waits = wanted->kind == REPORT_WHY };
	bool has_queries = service->settings->recorder.queries;
	struct error err;

	patterns_limit_work(MAX_PATTERN_STEPS);
	if (apply_options(wanted->request, has_queries, &settings, &err) < 0) {
		fail(&err);
		return EXIT_USAGE;
	}
	if (wanted->kind == REPORT_CPU_PROFILE)
		settings.filter.states = STATE_BIT(STATE_RUNNING);
	return report_is_snapshot(wanted->kind) ? take_snapshot(service, &settings)
						: report_window(wanted, service, &settings);
}
