#include "cmd/serve.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/process/kernel_stack.h"
#include "cmd/interrupt.h"
#include "cmd/messages.h"
#include "cmd/serve/http/routes.h"

struct service {
	struct flight flight;
	struct routes *routes; /* NULL without --listen */
	int signal_fd;
};

/* Returns a descriptor that yields SIGUSR1, and SIGCHLD for the end of a job. */
static int catch_signals(void)
{
	sigset_t signals;

	/* A client or the reader of our messages may go away. */
	signal(SIGPIPE, SIG_IGN);
	interrupt_catch();
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void take_signals(struct service *service)
{
	struct signalfd_siginfo info;

	while (read(service->signal_fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo == SIGUSR1)
			alarms_note_signal(&service->flight.alarms, flight_now(&service->flight));
}

static void wait_and_step(struct service *service)
{
	struct routes *routes = service->routes;
	struct pollfd fds[] = { { service->signal_fd, POLLIN },
				{ routes ? routes_fd(routes) : -1, POLLIN } };
	int64_t deadline_ns = MIN(flight_deadline(&service->flight),
				  routes ? routes_deadline(routes) : INT64_MAX);
	struct timespec timeout = timespec_from_ns(MAX(deadline_ns - monotonic_ns(), 0));

	ppoll(fds, ARRAY_LEN(fds), &timeout, NULL);
	if (fds[0].revents)
		take_signals(service);
	flight_step(&service->flight);
	if (routes)
		routes_step(routes, fds[1].revents);
}

static int serve(const struct serve_settings *settings, const struct store *store, int signal_fd)
{
	struct service service = { .signal_fd = signal_fd };
	struct error err;
	int status = EXIT_DONE;

	flight_init(&service.flight, settings, store);
	if (settings->listen.len && routes_create(&service.flight, &service.routes, &err) < 0)
		status = fail(&err);
	if (status == EXIT_DONE)
		status = flight_start(&service.flight);
	while (status == EXIT_DONE && !interrupt_arrived() && !service.flight.is_over)
		wait_and_step(&service);
	routes_destroy(service.routes);
	flight_deinit(&service.flight);
	return status;
}

/* Better now than at the first stall. */
static int check_rules(const struct rule_settings *settings, struct error *err)
{
	CLEANUP(profile_deinit) struct profile profile;

	profile_init(&profile);

	struct rules *rules = rules_create(&profile);
	int rc = rule_settings_load(settings, rules, err);

	rules_destroy(rules);
	return rc;
}

static int run(int argc, char **argv)
{
	CLEANUP(serve_settings_deinit) struct serve_settings settings = default_serve_settings();
	struct error err;
	int rc = serve_settings_parse(&settings, argc, argv, &err);

	if (rc != 0)
		return rc < 0 ? fail_usage(&err) : EXIT_DONE;
	if ((rc = query_probe_check(&settings, &err)) < 0)
		return rc == -EINVAL ? fail_usage(&err) : fail(&err);
	if (check_rules(&settings.rules, &err) < 0)
		return fail(&err);
	if (settings.recorder.kernel_frames && kernel_stack_check(&err) < 0) {
		say("no kernel frames: %s", err.message);
		settings.recorder.kernel_frames = false;
	}
	allow_many_open_files();

	AUTO_CLOSE int signal_fd = catch_signals();
	CLEANUP(store_close) struct store store;

	if (store_open(&store, settings.dir, settings.max_disk, &err) < 0)
		return fail(&err);
	return serve(&settings, &store, signal_fd);
}

const struct command serve_command = { "serve", "[TARGET] [OPTIONS]",
				       "always on; saves stalls by itself", run };
