/*
 * usage: ros_nodes ROUNDS
 *
 * Two publishers and two subscribers pass messages through ring buffers, and trace that as rclcpp
 * does. In each round both publishers send five. "eager" takes them at once, on two threads, and
 * has room for all; "lazy" has room for four and looks only after the round, so it loses six.
 *
 * Prints the truth, from what the rings carried: "got SUBSCRIBER TID MESSAGE PUBLISHER" in the
 * order of each thread's callbacks, and "lost MESSAGE".
 */
#include <sched.h>
#include <semaphore.h>

#include "tests/targets/target.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/tools/ros_nodes/tracepoints.h"

#define TRACE(...) lttng_ust_tracepoint(ros2, __VA_ARGS__)
#define TOPIC "/scan"
#define BURST 5
#define ROUND (2 * (size_t)BURST)

struct publisher {
	const char *name;
	char node, handle; /* only their addresses matter */
};

struct message {
	const struct publisher *from;
};

struct subscriber {
	const char *name, *symbol;
	size_t capacity, first, size;
	const struct message *ring[ROUND];
	pthread_mutex_t mutex;
	char node, handle, subscription, ipb, callback;
};

static struct publisher publishers[] = { { "left" }, { "right" } };
static struct subscriber eager = { "eager", "Eager::on_scan(std::shared_ptr<Scan const>)", ROUND };
static struct subscriber lazy = { "lazy", "std::_Bind<void (Lazy::*(Lazy*))(Scan const&)>", 4 };
static pthread_barrier_t turn;
static sem_t for_eager;
static size_t rounds;

static void subscribe(struct subscriber *s)
{
	pthread_mutex_init(&s->mutex, NULL);
	TRACE(rcl_node_init, &s->node, s->name);
	TRACE(rcl_subscription_init, &s->handle, &s->node, TOPIC);
	TRACE(rclcpp_construct_ring_buffer, s->ring, s->capacity);
	TRACE(rclcpp_buffer_to_ipb, s->ring, &s->ipb);
	TRACE(rclcpp_ipb_to_subscription, &s->ipb, &s->subscription);
	TRACE(rclcpp_subscription_callback_added, &s->subscription, &s->callback);
	TRACE(rclcpp_callback_register, &s->callback, s->symbol);
	TRACE(rclcpp_subscription_init, &s->handle, &s->subscription);
}

static void enqueue(struct subscriber *s, const struct message *message)
{
	/* So that another publish comes in between. */
	sched_yield();
	pthread_mutex_lock(&s->mutex);

	size_t index = (s->first + s->size) % s->capacity;
	bool is_full = s->size == s->capacity;

	TRACE(rclcpp_ring_buffer_enqueue, s->ring, index, s->size + 1, is_full);
	if (is_full) {
		printf("lost %p\n", (const void *)s->ring[index]);
		s->first = (s->first + 1) % s->capacity;
	} else {
		s->size++;
	}
	s->ring[index] = message;
	pthread_mutex_unlock(&s->mutex);
}

static void execute(struct subscriber *s)
{
	pthread_mutex_lock(&s->mutex);

	const struct message *message = s->ring[s->first];

	s->size--;
	TRACE(rclcpp_ring_buffer_dequeue, s->ring, s->first, s->size);
	s->first = (s->first + 1) % s->capacity;
	pthread_mutex_unlock(&s->mutex);
	/* So that a later message's callback may start first. */
	sched_yield();
	TRACE(callback_start, &s->callback);
	printf("got %s %d %p %s\n", s->name, gettid(), (const void *)message, message->from->name);
	TRACE(callback_end, &s->callback);
}

static void end_round(void)
{
	pthread_barrier_wait(&turn);
	pthread_barrier_wait(&turn);
}

static void *publish(void *argument)
{
	struct publisher *p = argument;
	struct message *messages = calloc(rounds * BURST, sizeof(*messages));

	CHECK(messages);
	for (size_t i = 0; i < rounds * BURST; i++) {
		messages[i].from = p;
		TRACE(rclcpp_intra_publish, &p->handle, &messages[i]);
		enqueue(&lazy, &messages[i]);
		enqueue(&eager, &messages[i]);
		sem_post(&for_eager);
		if (i % BURST == BURST - 1)
			end_round();
	}
	return messages;
}

static void *take_eagerly(void *unused)
{
	for (size_t i = 0; i < rounds * BURST; i++) {
		CHECK(sem_wait(&for_eager) == 0);
		execute(&eager);
		if (i % BURST == BURST - 1)
			end_round();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[4];

	CHECK(argc == 2);
	rounds = strtoul(argv[1], NULL, 10);
	pthread_barrier_init(&turn, NULL, 5);
	sem_init(&for_eager, 0, 0);
	subscribe(&eager);
	subscribe(&lazy);
	for (int i = 0; i < 2; i++) {
		TRACE(rcl_node_init, &publishers[i].node, publishers[i].name);
		TRACE(rcl_publisher_init, &publishers[i].handle, &publishers[i].node, TOPIC);
		threads[i] = start_thread(publishers[i].name, publish, &publishers[i]);
		threads[2 + i] = start_thread("executor", take_eagerly, NULL);
	}
	for (size_t round = 0; round < rounds; round++) {
		pthread_barrier_wait(&turn);
		while (lazy.size)
			execute(&lazy);
		pthread_barrier_wait(&turn);
	}
	for (int i = 0; i < 4; i++) {
		void *messages;

		pthread_join(threads[i], &messages);
		free(messages);
	}
	return 0;
}
