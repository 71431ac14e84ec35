/*
 * A process that waits for another through the kernel. The first process is the waiter. Its
 * children are named for their parts: "culprit" must be blamed, and "innocent" must not.
 *
 *   posix, ofd     a byte range of the file "data" is locked
 *   pipe           the FIFO "fifo" is full, and a second thread waits for the writer's mutex
 *   unix, tcp      a socket is full
 *   reply          a TCP socket is empty
 *   child          it waits for one of its children
 *   flush FILE     it holds a mutex while it flushes FILE at a SIGUSR1, and two threads want it
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/targets/target.h"

static pthread_mutex_t journal = PTHREAD_MUTEX_INITIALIZER;
static int shared_fd = -1;
static struct sockaddr_in address = { .sin_family = AF_INET };

FRAME static void retry_upload(void)
{
	sleep_forever();
}

/* Returns when the child has run `prepare`. */
static pid_t start_child(const char *name, void (*prepare)(void))
{
	int done[2];
	char nothing;

	CHECK(pipe(done) == 0);

	pid_t pid = fork();

	if (pid == 0) {
		target_init();
		prctl(PR_SET_NAME, name);
		if (prepare)
			prepare();
		close(done[0]);
		close(done[1]);
		retry_upload();
	}
	close(done[1]);
	CHECK(read(done[0], &nothing, 1) == 0);
	close(done[0]);
	return pid;
}

static void lock_range(int command, short type, off_t start, off_t len)
{
	struct flock range = { .l_type = type, .l_start = start, .l_len = len };

	CHECK(fcntl(open("data", O_RDWR | O_CREAT, 0600), command, &range) == 0);
}

static void lock_wanted_bytes(void)
{
	lock_range(F_SETLK, F_WRLCK, 10, 10);
}

static void lock_other_bytes(void)
{
	lock_range(F_OFD_SETLK, F_WRLCK, 30, 0);
	lock_range(F_SETLK, F_RDLCK, 20, 10); /* which the waiter only wants to read too */
}

static void wait_for_range(int command)
{
	start_child("innocent", lock_other_bytes);
	start_child("culprit", lock_wanted_bytes);
	announce("ready");
	lock_range(command, F_RDLCK, 19, 11);
}

FRAME static void write_log(int fd)
{
	static const char line[4096];

	for (;;)
		CHECK(write(fd, line, sizeof(line)) > 0);
}

FRAME static void *commit(void *unused)
{
	pthread_mutex_lock(&journal);
	return NULL;
}

static void open_to_read(void)
{
	CHECK(open("fifo", O_RDONLY | O_NONBLOCK) >= 0);
}

static void open_to_write(void)
{
	CHECK(open("fifo", O_WRONLY) >= 0);
}

static void fill_pipe(void)
{
	CHECK(mkfifo("fifo", 0600) == 0);
	start_child("culprit", open_to_read);
	start_child("innocent", open_to_write);
	pthread_mutex_lock(&journal);
	start_thread("committer", commit, NULL);
	announce("ready");
	write_log(open("fifo", O_WRONLY));
}

static void accept_one(void)
{
	CHECK(accept(shared_fd, NULL, NULL) >= 0);
}

static void close_shared(void)
{
	close(shared_fd);
}

static int connect_over_tcp(void)
{
	socklen_t len = sizeof(address);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	shared_fd = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(bind(shared_fd, (struct sockaddr *)&address, len) == 0 && listen(shared_fd, 1) == 0);
	CHECK(getsockname(shared_fd, (struct sockaddr *)&address, &len) == 0);
	start_child("innocent", NULL); /* it has the listening socket too */

	int fd = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(connect(fd, (struct sockaddr *)&address, len) == 0);
	start_child("culprit", accept_one);
	return fd;
}

static int connect_over_unix_socket(void)
{
	int pair[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	shared_fd = pair[1];
	start_child("innocent", close_shared);
	start_child("culprit", NULL);
	close_shared();
	return pair[0];
}

static void flush_at_signal(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0600), number;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	CHECK(write(fd, "x", 1) == 1);
	pthread_mutex_lock(&journal);
	start_thread("committer", commit, NULL);
	start_thread("committer", commit, NULL);
	announce("ready");
	sigwait(&signals, &number);
	fdatasync(fd);
	announce("flushed");
	sleep_forever();
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	target_init();
	if (strcmp(scene, "posix") == 0 || strcmp(scene, "ofd") == 0) {
		wait_for_range(scene[0] == 'p' ? F_SETLKW : F_OFD_SETLKW);
	} else if (strcmp(scene, "pipe") == 0) {
		fill_pipe();
	} else if (strcmp(scene, "flush") == 0) {
		flush_at_signal(argv[2]);
	} else if (strcmp(scene, "child") == 0) {
		start_child("innocent", NULL);

		pid_t awaited = start_child("culprit", NULL);

		announce("ready");
		waitpid(awaited, NULL, 0);
	} else {
		int fd = strcmp(scene, "unix") == 0 ? connect_over_unix_socket()
						    : connect_over_tcp();
		char reply;

		announce("ready");
		if (strcmp(scene, "reply") == 0)
			CHECK(recv(fd, &reply, 1, 0) == 1);
		write_log(fd);
	}
	return 1;
}
