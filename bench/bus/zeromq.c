/*
 * ZeroMQ over inproc: an XPUB socket that drops nothing for each publisher, and
 * a SUB socket for each subscriber. Topic and body share one frame, which is its
 * fastest form, and its queues are as long as Weir's mailboxes. Up to four
 * threads read. One with several sockets knows which is next, and need not poll.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <zmq.h>

#include "bus/common.h"

#define MOST_THREADS 4
#define QUEUE_MESSAGES 4096
#define QUEUE_BYTES (16 << 20)
#define MOST_SOCKETS 10000
#define SPARE_DESCRIPTORS 100

struct sockets {
	struct bus_rig *rig;
	void *context;
	void **publishers;
	void **subscribers;
	size_t thread_count;
	struct receiver {
		pthread_t thread;
		struct sockets *sockets;
	} receivers[MOST_THREADS];
};

static void check(bool worked, const char *doing)
{
	if (!worked)
		bench_die("ZeroMQ, %s: %s", doing, zmq_strerror(errno));
}

static void set_option(void *socket, int option, int value)
{
	check(zmq_setsockopt(socket, option, &value, sizeof(value)) == 0, "setting an option");
}

static void *open_socket(const struct sockets *sockets, int type)
{
	const size_t fitting = QUEUE_BYTES / (sockets->rig->settings.payload + 1);
	/* An inproc pipe holds the sum of the limits at its two ends. */
	const int half = (int)(fitting < QUEUE_MESSAGES ? fitting : QUEUE_MESSAGES) / 2 + 1;
	void *socket = zmq_socket(sockets->context, type);

	check(socket, "making a socket");
	set_option(socket, type == ZMQ_SUB ? ZMQ_RCVHWM : ZMQ_SNDHWM, half);
	set_option(socket, ZMQ_LINGER, 0);
	return socket;
}

static void attach(void *socket, int (*how)(void *socket, const char *address), size_t publisher)
{
	char address[48];

	snprintf(address, sizeof(address), "inproc://%zu", publisher);
	check(how(socket, address) == 0, "binding or connecting");
}

static void *receive(void *argument)
{
	const struct receiver *receiver = argument;
	const struct sockets *sockets = receiver->sockets;
	const size_t first = (size_t)(receiver - sockets->receivers);
	const size_t tag_size = sizeof(struct bus_tag);
	zmq_msg_t frame;

	zmq_msg_init(&frame);
	for (size_t i = first; zmq_msg_recv(&frame, sockets->subscribers[i], 0) >= 0;) {
		bus_receive(&sockets->rig->readers[i], (char *)zmq_msg_data(&frame) + tag_size,
			    zmq_msg_size(&frame) - tag_size);
		i += sockets->thread_count;
		if (i >= sockets->rig->audience)
			i = first;
	}
	check(errno == ETERM, "receiving");
	zmq_msg_close(&frame);
	return NULL;
}

static void subscribe(struct sockets *sockets, size_t index)
{
	const struct bus_rig *rig = sockets->rig;
	void *socket = open_socket(sockets, ZMQ_SUB);
	char notice[32];

	check(zmq_setsockopt(socket, ZMQ_SUBSCRIBE, &rig->tags[index], sizeof(struct bus_tag)) == 0,
	      "subscribing");
	for (size_t i = 0; i < rig->settings.threads; i++) {
		attach(socket, zmq_connect, i);
		check(zmq_recv(sockets->publishers[i], notice, sizeof(notice), 0) > 0,
		      "awaiting a subscription");
	}
	sockets->subscribers[index] = socket;
}

static void allow_all_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static void open_sockets(struct bus_rig *rig)
{
	const struct bench_settings *settings = &rig->settings;
	struct sockets *sockets = bench_allocate(1, sizeof(*sockets));

	allow_all_descriptors();
	*sockets = (struct sockets){
		.rig = rig,
		.context = zmq_ctx_new(),
		.publishers = bench_allocate(settings->threads, sizeof(void *)),
		.subscribers = bench_allocate(settings->size, sizeof(void *)),
		.thread_count = rig->audience < MOST_THREADS ? rig->audience : MOST_THREADS,
	};
	check(sockets->context && zmq_ctx_set(sockets->context, ZMQ_MAX_SOCKETS,
					      (int)(settings->threads + settings->size)) == 0,
	      "making a context");
	for (size_t i = 0; i < settings->threads; i++) {
		sockets->publishers[i] = open_socket(sockets, ZMQ_XPUB);
		set_option(sockets->publishers[i], ZMQ_XPUB_NODROP, 1);
		set_option(sockets->publishers[i], ZMQ_XPUB_VERBOSE, 1);
		attach(sockets->publishers[i], zmq_bind, i);
	}
	for (size_t i = 0; i < settings->size; i++)
		subscribe(sockets, i);
	for (size_t i = 0; i < sockets->thread_count; i++) {
		struct receiver *receiver = &sockets->receivers[i];

		receiver->sockets = sockets;
		errno = pthread_create(&receiver->thread, NULL, receive, receiver);
		check(errno == 0, "starting a thread");
	}
	rig->state = sockets;
}

static void publish(struct bus_rig *rig, size_t writer, size_t target)
{
	const struct sockets *sockets = rig->state;
	char *frame = rig->writers[writer].frame;

	memcpy(frame, &rig->tags[target], sizeof(struct bus_tag));
	check(zmq_send(sockets->publishers[writer], frame,
		       sizeof(struct bus_tag) + rig->settings.payload, 0) >= 0,
	      "sending");
}

static void close_sockets(struct bus_rig *rig)
{
	struct sockets *sockets = rig->state;

	zmq_ctx_shutdown(sockets->context);
	for (size_t i = 0; i < sockets->thread_count; i++)
		pthread_join(sockets->receivers[i].thread, NULL);
	for (size_t i = 0; i < rig->settings.threads; i++)
		zmq_close(sockets->publishers[i]);
	for (size_t i = 0; i < rig->settings.size; i++)
		zmq_close(sockets->subscribers[i]);
	zmq_ctx_term(sockets->context);
	free(sockets->publishers);
	free(sockets->subscribers);
	free(sockets);
}

/* Each socket takes a descriptor. */
static bool has_few_enough_sockets(const struct bench_workload *workload)
{
	const size_t sockets = workload->defaults.size;
	struct rlimit limit;

	return sockets <= MOST_SOCKETS && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       sockets + SPARE_DESCRIPTORS <= limit.rlim_max;
}

static const struct bench_contender contenders[] = {{
	.name = "zeromq",
	.family = "bus",
	.enters = has_few_enough_sockets,
	.set_up = bus_set_up,
	.run = bus_run,
	.tear_down = bus_tear_down,
	.detail = &(const struct bus_contender){open_sockets, publish, close_sockets},
}};

BENCH_REGISTER(contenders, contenders);
