/* `stackpmp top`: a live view in the terminal. Its parts are in cmd/top/. */
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "cmd/command.h"
#include "cmd/interrupt.h"
#include "cmd/messages.h"
#include "cmd/source.h"
#include "cmd/top/layout.h"
#include "cmd/top/terminal.h"
#include "cmd/unwind_options.h"

#define PLAIN_LINES 24
#define MESSAGE_TIME_NS (10 * NS_PER_S)

struct top_settings {
	struct serve_settings serve;
	enum table table; /* TABLE_COUNT until it is chosen */
	uint32_t frames;  /* 0 for no limit */
};

struct top {
	struct source source;
	const struct top_settings *settings;
	struct monitor monitor;
	struct view view;
	struct rows rows;
	struct terminal terminal;
	struct buf message;
	int64_t message_end_ns; /* monotonic */
	int64_t shown_seconds;
	uint32_t frames;
};

static void add_table_names(struct buf *text)
{
	for (enum table table = 0; table < TABLE_COUNT; table++)
		buf_format(text, "%s%s", table ? ", " : "", table_names[table]);
}

static int set_table(void *field, const char *value, struct error *err)
{
	CLEANUP(buf_deinit) struct buf names = { 0 };
	int index = slice_index_in(slice_of(value), table_names, TABLE_COUNT);

	add_table_names(&names);
	if (index < 0)
		return error_set(err, EINVAL, "unknown table '%s'; choose among %s", value,
				 buf_text(&names));
	*(enum table *)field = index;
	return 0;
}

#define FIELD(name) offsetof(struct top_settings, name)

static const struct option_spec specs[] = {
	{ "table", 0, "NAME", set_table, FIELD(table),
	  "the table to begin with:", add_table_names },
	{ "iterations", 'i', "N", set_positive, FIELD(frames), "end after N frames, one a second" },
	{ "dir", 0, "DIR", set_text, FIELD(serve.dir), "where the key w saves the window (.)" },
	{ 0 },
};

static const struct option_group view_group = { .title = "View", .specs = specs };

static const char usage[] =
	"Usage: stackpmp top [-p PID | -b NAME] [--queries] [OPTIONS]\n"
	"\n"
	"Shows active threads over the last minutes by kind of wait, who blocks whom, and\n"
	"a table of statements, functions or threads. The last line lists the keys. Into\n"
	"a pipe it prints a plain frame each second. No thread is ever stopped.\n";

static void draw(struct top *top, struct picture *picture)
{
	bool has_keys = top->terminal.curses;
	const struct layout layout = {
		.monitor = &top->monitor,
		.view = &top->view,
		.rows = &top->rows,
		.columns = has_keys ? terminal_columns() : screen_columns(STDOUT_FILENO),
		.lines = has_keys ? terminal_lines() : PLAIN_LINES,
		.has_keys = has_keys,
		.message = buf_text(&top->message),
	};

	layout_draw(&layout, picture);
}

static void show_picture(struct top *top)
{
	CLEANUP(picture_deinit) struct picture picture = { 0 };

	draw(top, &picture);
	terminal_show(&top->terminal, &picture);
}

static enum watch_end print_picture(struct top *top)
{
	CLEANUP(picture_deinit) struct picture picture = { 0 };
	struct buf *text = &picture.screen.text;

	draw(top, &picture);
	buf_add_char(text, '\n');

	int rc = write_fully(STDOUT_FILENO, text->data, text->len);

	if (rc < 0)
		say("cannot write to stdout: %s", strerror(-rc));
	return rc < 0 ? WATCH_FAILED : WATCH_GOES_ON;
}

static bool update_message(struct top *top)
{
	if (terminal_take_message(&top->terminal, &top->message)) {
		top->message_end_ns = monotonic_ns() + MESSAGE_TIME_NS;
		return true;
	}
	if (!top->message.len || monotonic_ns() < top->message_end_ns)
		return false;
	buf_clear(&top->message);
	return true;
}

static enum watch_end step_terminal(struct top *top, bool has_news)
{
	if (top->source.poll.revents & (POLLHUP | POLLERR))
		return WATCH_INTERRUPTED;
	for (int key; (key = terminal_read_key()) != PRESS_NONE; has_news = true) {
		/* Which row it opens depends on the keys before it. */
		if (key == PRESS_ENTER && has_news)
			show_picture(top);

		enum key_effect effect = view_press(&top->view, key);

		if (effect == EFFECT_QUIT)
			return WATCH_FINISHED;
		if (effect == EFFECT_SAVE)
			monitor_save(&top->monitor, shown_verdict(&top->monitor, &top->view));
	}
	if (update_message(top) || has_news)
		show_picture(top);
	return WATCH_GOES_ON;
}

static enum watch_end step(struct source *source)
{
	struct top *top = CONTAINER_OF(source, struct top, source);
	struct monitor *monitor = &top->monitor;
	bool has_news =
		monitor_step(monitor, top->view.table == TABLE_BLOCKERS && !top->view.is_paused);
	bool has_new_second = monitor->seconds != top->shown_seconds;
	enum watch_end end = WATCH_GOES_ON;

	top->shown_seconds = monitor->seconds;
	if (top->terminal.curses)
		end = step_terminal(top, has_news);
	else if (has_new_second)
		end = print_picture(top);
	if (end != WATCH_GOES_ON)
		return end;
	if (has_new_second && ++top->frames == top->settings->frames)
		return WATCH_FINISHED;
	/* On a terminal, what led up to the exit can still be looked at and saved. */
	if (monitor->sampling || (top->terminal.curses && !top->settings->frames))
		return WATCH_GOES_ON;
	say("process %d has exited", monitor->target.first_pid);
	return WATCH_FINISHED;
}

static int64_t next_step(struct source *source)
{
	return monitor_deadline(&CONTAINER_OF(source, struct top, source)->monitor);
}

static int open_top(struct source *source)
{
	struct top *top = CONTAINER_OF(source, struct top, source);
	const struct top_settings *settings = top->settings;

	view_init(&top->view, settings->table);
	rows_init(&top->rows, &settings->serve.rules);

	int status = monitor_open(&top->monitor, &settings->serve);

	if (status == EXIT_DONE && terminal_open(&top->terminal)) {
		source->poll = (struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN };
		show_picture(top);
	}
	return status;
}

static void close_top(struct source *source)
{
	struct top *top = CONTAINER_OF(source, struct top, source);

	terminal_close(&top->terminal);
	monitor_close(&top->monitor);
	rows_deinit(&top->rows);
	view_deinit(&top->view);
	buf_deinit(&top->message);
}

static int parse(struct top_settings *settings, int argc, char **argv, struct error *err)
{
	CLEANUP(arguments_deinit) struct arguments arguments = { 0 };
	struct serve_settings *serve = &settings->serve;
	const struct option_spec rules_specs[] = { *option_in_group(&rule_option_group, "rules"),
						   { 0 } };
	const struct option_set sets[] = {
		{ &target_option_group, &serve->target },
		{ &serve_recording_group, serve },
		{ &view_group, settings },
		{ &(struct option_group){ .title = NULL, .specs = rules_specs }, &serve->rules },
		{ &unwind_option_group, &serve->recorder.unwinder },
		{ 0 },
	};
	int rc = options_parse(argc, argv, usage, sets, &arguments, err);

	if (rc != 0)
		return rc;
	if (arguments.words.len)
		return error_set(err, EINVAL, "unexpected '%s'; give -p PID or -b NAME",
				 arguments.words.items[0]);
	if (settings->table == TABLE_STATEMENTS && !serve->recorder.queries)
		return error_set(
			err, EINVAL,
			"--table statements needs --queries, without which no SQL is read");
	if (settings->table == TABLE_COUNT)
		settings->table = serve->recorder.queries ? TABLE_STATEMENTS : TABLE_FUNCTIONS;
	return 0;
}

static int show(struct top_settings *settings)
{
	CLEANUP(watch_close) struct watch watch = { .outlasts_target = true, .exit_fd = -1 };
	struct recorder_options *recorder = &settings->serve.recorder;
	struct top top = {
		.source = { .open = open_top,
			    .step = step,
			    .deadline = next_step,
			    .close = close_top },
		.settings = settings,
	};

	recorder->kernel_frames = recorder->kernel_frames && can_read_kernel_frames();
	descriptors_raise_limit();
	interrupt_catch();
	return run_sources((struct source *[]){ &top.source, NULL }, &watch);
}

static int run(int argc, char **argv)
{
	struct top_settings settings = { .serve = default_serve_settings(), .table = TABLE_COUNT };
	struct error err;

	settings.serve.dir = ".";
	settings.serve.target.takes_backends = true;

	int rc = parse(&settings, argc, argv, &err);
	int status = rc == 0 ? show(&settings) : rc < 0 ? fail_usage(&err) : EXIT_DONE;

	serve_settings_deinit(&settings.serve);
	return status;
}

const struct command top_command = { .name = "top",
				     .synopsis = "[TARGET] [OPTIONS]",
				     .purpose = "a live view in the terminal",
				     .run = run };
