#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "capture/process/gdb.h"
#include "tests/unit/recorder.h"

#define PATIENCE_NS (60 * NS_PER_S)

/* Stops the target as an attach does, says who it is, and then never ends by itself. */
#define STUCK_GDB                                                                                  \
	"trap '' TERM; kill -STOP $TARGET; echo $$ >/proc/$TESTER/fd/$REPORT; exec sleep 600"

static struct fixture {
	struct recorder r;
	pid_t target;
	int to_target[2], from_target[2], from_gdb[2];
	char folder[32];
	char *path, *script;
} f;

static __attribute__((noinline)) void echo_bytes(void)
{
	char byte;

	while (read(f.to_target[0], &byte, 1) == 1 && write(f.from_target[1], &byte, 1) == 1)
		;
}

static void assert_target_runs(void)
{
	char byte = 0;

	assert_int_equal(write(f.to_target[1], &byte, 1), 1);
	assert_int_equal(read(f.from_target[0], &byte, 1), 1);
}

static void set_number(const char *name, int number)
{
	AUTO_FREE char *text = must_format("%d", number);

	setenv(name, text, 1);
}

static int set_up(void **state)
{
	const char *path = getenv("PATH");

	f = (struct fixture){ .folder = "/tmp/stackpmp-gdb-XXXXXX" };
	alarm(2 * PATIENCE_NS / NS_PER_S); /* a target that is left stopped never answers */
	if (!path || !mkdtemp(f.folder) || pipe(f.from_gdb) || pipe2(f.to_target, O_CLOEXEC) ||
	    pipe2(f.from_target, O_CLOEXEC))
		return -1;
	f.target = fork();
	if (f.target < 0)
		return -1;
	if (f.target == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		prctl(PR_SET_NAME, "echo");
		echo_bytes();
		_exit(0);
	}
	f.path = must_strdup(path);
	f.script = must_format("%s/gdb", f.folder);
	recorder_init(&f.r);
	set_number("TARGET", f.target);
	set_number("TESTER", getpid());
	set_number("REPORT", f.from_gdb[1]);
	assert_target_runs();
	return 0;
}

static int tear_down(void **state)
{
	kill(f.target, SIGKILL);
	waitpid(f.target, NULL, 0);
	for (int i = 0; i < 2; i++) {
		close(f.to_target[i]);
		close(f.from_target[i]);
		close(f.from_gdb[i]);
	}
	setenv("PATH", f.path, 1);
	unlink(f.script);
	rmdir(f.folder);
	free(f.path);
	free(f.script);
	recorder_deinit(&f.r);
	return 0;
}

static void replace_gdb(const char *commands)
{
	AUTO_CLOSE int fd = open(f.script, O_WRONLY | O_CREAT | O_CLOEXEC, 0700);
	AUTO_FREE char *path = must_format("%s:%s", f.folder, f.path);

	assert_true(dprintf(fd, "#!/bin/bash\n%s\n", commands) > 0);
	setenv("PATH", path, 1);
}

static int capture(bool readnever, int64_t time_limit_ns)
{
	return gdb_capture(f.target, &(struct gdb_options){ readnever, time_limit_ns }, &f.r.import,
			   &f.r.error);
}

static void real_gdb_gives_the_stack(void **state)
{
	int64_t start_ns = wall_clock_ns();

	f.r.profile.origin.host = profile_add_text(&f.r.profile, "db1");
	assert_int_equal(capture(false, PATIENCE_NS), 0);
	assert_contains(recorder_labels(&f.r, FRAMES_LINE), "echo_bytes(gdb_capture_test.c:");
	assert_int_equal(f.r.samples.len, 1);
	assert_int_equal(f.r.samples.items[0].method, CAPTURE_GDB);
	assert_in_range(f.r.samples.items[0].time_ns, start_ns, wall_clock_ns());
	assert_int_equal(recorder_thread(&f.r, 0)->pid, f.target);
	assert_int_equal(recorder_thread(&f.r, 0)->tid, f.target);
	assert_string_equal(profile_text(&f.r.profile, recorder_thread(&f.r, 0)->name), "echo");
	assert_string_equal(profile_text(&f.r.profile, f.r.profile.origin.host), "db1");
	assert_int_equal(f.r.snapshot_times.len, 0);
	assert_target_runs();
}

static void readnever_gives_no_lines(void **state)
{
	assert_int_equal(capture(true, PATIENCE_NS), 0);
	assert_contains(recorder_labels(&f.r, FRAMES_LINE), "echo_bytes,");
}

static void real_gdb_out_of_time_releases_the_target(void **state)
{
	int rc = -ETIMEDOUT;

	for (int64_t limit_ns = NS_PER_MS; rc == -ETIMEDOUT; limit_ns *= 3) {
		assert_int_equal(f.r.samples.len, 0);
		rc = capture(false, limit_ns);
		assert_target_runs();
	}
	assert_int_equal(rc, 0);
	assert_contains(f.r.error.message, "time limit");
}

static void a_traced_target_is_refused_in_gdbs_words(void **state)
{
	assert_int_equal(ptrace(PTRACE_SEIZE, f.target, NULL, NULL), 0);
	assert_int_equal(capture(true, PATIENCE_NS), -EBUSY);
	assert_contains(f.r.error.message, "already traced by");
}

static void absent_gdb_is_named(void **state)
{
	setenv("PATH", f.folder, 1);
	assert_int_equal(capture(false, PATIENCE_NS), -ENOENT);
	assert_contains(f.r.error.message, "install the package gdb");
}

static void failing_gdb_adds_nothing(void **state)
{
	replace_gdb(
		"printf 'Thread 1 (LWP 1):\\n#0  f ()\\n'; echo \"no luck in $LC_ALL\" >&2; exit 1");
	assert_int_equal(capture(false, PATIENCE_NS), -EIO);
	assert_contains(f.r.error.message, "no luck in C");
	assert_int_equal(f.r.samples.len, 0);
}

static void crashing_gdb_releases_the_target(void **state)
{
	replace_gdb("kill -STOP $TARGET; kill -KILL $$");
	assert_int_equal(capture(false, PATIENCE_NS), -EIO);
	assert_contains(f.r.error.message, "gdb died");
	assert_target_runs();
}

static void gdb_ends_with_us_and_releases_the_target(void **state)
{
	char text[32] = "";

	replace_gdb(STUCK_GDB);

	pid_t caller = fork();

	assert_true(caller >= 0);
	if (caller == 0)
		_exit(capture(false, 0));
	assert_true(read(f.from_gdb[0], text, sizeof(text) - 1) > 0);

	pid_t gdb = strtol(text, NULL, 10);

	assert_int_not_equal(getsid(gdb), getsid(0));
	kill(caller, SIGKILL);
	waitpid(caller, NULL, 0);
	assert_target_runs();
	assert_int_equal(kill(gdb, 0), -1);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(real_gdb_gives_the_stack),
		TEST(readnever_gives_no_lines),
		TEST(real_gdb_out_of_time_releases_the_target),
		TEST(a_traced_target_is_refused_in_gdbs_words),
		TEST(absent_gdb_is_named),
		TEST(failing_gdb_adds_nothing),
		TEST(crashing_gdb_releases_the_target),
		TEST(gdb_ends_with_us_and_releases_the_target),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
