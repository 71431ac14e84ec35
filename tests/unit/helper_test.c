/* What a helper process inherits, and what a confined one is refused. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "base/clock.h"
#include "base/confine.h"
#include "base/helper.h"

static struct error err;

static int exit_status_of(struct helper_plan plan)
{
	struct helper h;

	assert_int_equal(helper_start(&h, &plan, &err), 0);
	assert_true(helper_wait(&h, HELPER_NO_TIME_LIMIT));

	int status = h.status;

	helper_end(&h);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static int count_fds(void *context, int socket)
{
	int count = 0;

	for (int fd = 0; fd < 100; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void only_the_listed_descriptors_stay_open(void **state)
{
	AUTO_CLOSE int before = dup(1), kept = dup(1), after = dup(1);
	struct helper_plan plan = { .run = count_fds, .socket_type = SOCK_STREAM };

	assert_true(before < kept && kept < after);
	assert_int_equal(exit_status_of(plan), 1);
	plan.kept_fds = &kept;
	plan.kept_count = 1;
	assert_int_equal(exit_status_of(plan), 2);
	plan.keeps_all_fds = true;
	assert_int_equal(exit_status_of(plan), count_fds(NULL, -1) + 1);
}

static void program_gets_its_outputs_or_says_why_it_cannot_run(void **state)
{
	CLEANUP(buf_deinit) struct buf text = { 0 };
	char *argv[] = { "sh", "-c", "cat; echo $WORD >&2; exit 3", NULL };
	char *environment[] = { "WORD=hello", NULL };
	struct helper h = { 0 };
	int ends[2];

	assert_int_equal(pipe(ends), 0);

	struct helper_plan plan = { .argv = argv,
				    .environment = environment,
				    .output_fds = (int[]){ ends[1], ends[1] } };

	assert_int_equal(exit_status_of(plan), 3);
	argv[0] = "/nonexistent";
	assert_int_equal(helper_start(&h, &plan, &err), -ENOENT);
	assert_string_equal(err.message, "cannot run /nonexistent: No such file or directory");
	assert_int_equal(h.pid, 0);
	close(ends[1]);
	buf_read_fd(&text, ends[0], KIB);
	close(ends[0]);
	assert_string_equal(buf_text(&text), "hello\n");
}

static bool is_refused(long result)
{
	return result < 0 && errno == EPERM;
}

/* Returns how many of the calls were refused. `context` is NULL to try them without confinement. */
static int try_calls(void *context, int unused)
{
	if (context && confine_process(&err) < 0)
		return -1;

	pid_t child = fork();

	if (child == 0)
		_exit(0);
	return is_refused(child) + is_refused(open("/dev/null", O_RDONLY | O_CLOEXEC)) +
	       is_refused(socket(AF_INET, SOCK_STREAM, 0)) +
	       is_refused(socket(AF_UNIX, SOCK_STREAM, 0)) + is_refused(kill(0, 0)) +
	       is_refused(execl("/nonexistent", "nonexistent", NULL));
}

static void confined_helper_is_refused_files_sockets_and_processes(void **state)
{
	struct helper_plan plan = { .run = try_calls, .has_own_session = true };

	assert_int_equal(exit_status_of(plan), 0);
	plan.context = &plan;
	assert_int_equal(exit_status_of(plan), 6);
}

static int has_page_when_confined(void *page, int unused)
{
	return confine_process(&err) < 0 ? 2 : madvise(page, 1, MADV_NORMAL) == 0;
}

static void confined_helper_keeps_private_memory_and_no_shared(void **state)
{
	for (int is_private = 0; is_private < 2; is_private++) {
		void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE,
				  MAP_ANONYMOUS | (is_private ? MAP_PRIVATE : MAP_SHARED), -1, 0);
		struct helper_plan plan = { .run = has_page_when_confined, .context = page };

		assert_int_equal(exit_status_of(plan), is_private);
		munmap(page, 1);
	}
}

static int sleep_confined(void *context, int socket)
{
	char byte = 0;

	return confine_process(&err) < 0 || write(socket, &byte, 1) < 0 ||
	       read(socket, &byte, 1) < 0;
}

static void sleeping_helper_is_stuck_and_can_be_ended(void **state)
{
	struct helper_plan plan = { .run = sleep_confined, .socket_type = SOCK_STREAM };
	struct helper h;
	char byte;

	assert_int_equal(helper_start(&h, &plan, &err), 0);
	assert_int_equal(read(h.socket, &byte, 1), 1);
	helper_signal(&h, SIGTERM);
	for (int tries = 0; !helper_is_stuck(&h, 20 * NS_PER_MS); tries++) {
		assert_false(helper_wait(&h, 10 * NS_PER_MS));
		assert_true(tries < 1000);
	}
	helper_signal(&h, SIGKILL);
	assert_true(helper_wait(&h, 10 * NS_PER_S));
	assert_int_equal(WTERMSIG(h.status), SIGKILL);
	helper_end(&h);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_listed_descriptors_stay_open),
		cmocka_unit_test(program_gets_its_outputs_or_says_why_it_cannot_run),
		cmocka_unit_test(confined_helper_is_refused_files_sockets_and_processes),
		cmocka_unit_test(confined_helper_keeps_private_memory_and_no_shared),
		cmocka_unit_test(sleeping_helper_is_stuck_and_can_be_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
