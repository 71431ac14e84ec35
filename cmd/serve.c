/* `stackpmp serve`: a recorder that is always on. Its parts are in cmd/serve/. */
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "cmd/command.h"
#include "cmd/interrupt.h"
#include "cmd/messages.h"
#include "cmd/serve/http/routes.h"

/* A source that wakes the loop when a signal comes. */
struct signals {
	struct source source;
	struct service *service;
};

/* Returns a descriptor that yields SIGUSR1, and SIGCHLD for the end of forked work. */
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

static enum watch_end take_signals(struct source *source)
{
	struct service *service = CONTAINER_OF(source, struct signals, source)->service;
	struct signalfd_siginfo info;

	while (source->poll.revents && read(source->poll.fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo == SIGUSR1)
			alarms_note_signal(&service->alarms, service_now(service));
	return WATCH_GOES_ON;
}

static int serve(const struct serve_settings *settings, const struct store *store, int signal_fd)
{
	CLEANUP(watch_close) struct watch watch = { .outlasts_target = true, .exit_fd = -1 };
	CLEANUP(service_deinit) struct service service;
	struct routes routes = routes_for(&service);
	struct signals signals = {
		.source = { .step = take_signals, .poll = { .fd = signal_fd, .events = POLLIN } },
		.service = &service,
	};
	struct source *sources[] = { &routes.source, &service.source, &signals.source, NULL };

	service_init(&service, settings, store);
	return run_sources(settings->listen.len ? sources : sources + 1, &watch);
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
	if (check_rules(&settings.rules, &err) < 0 ||
	    (settings.on_save && on_save_check(settings.on_save, &err) < 0))
		return fail(&err);
	settings.recorder.kernel_frames =
		settings.recorder.kernel_frames && can_read_kernel_frames();
	descriptors_raise_limit();

	AUTO_CLOSE int signal_fd = catch_signals();
	CLEANUP(store_close) struct store store;

	if (store_open(&store, settings.dir, settings.max_disk, &err) < 0)
		return fail(&err);
	return serve(&settings, &store, signal_fd);
}

const struct command serve_command = { .name = "serve",
				       .synopsis = "[TARGET] [OPTIONS]",
				       .purpose = "always on; saves stalls by itself",
				       .run = run };
