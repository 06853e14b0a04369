/* The threads and the reporting that the examples for real servers share. */
#include "load.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define GOOD_RUN 200

struct load {
	int (*request)(void *context, unsigned number);
	void *context;
	atomic_uint next_number;
};

void load_report(int result)
{
	static unsigned successes;
	static bool has_complained;

	flockfile(stdout);
	if (result < 0 && !has_complained)
		printf("failing: %s\n", weir_error_message());
	successes = result < 0 ? 0 : successes + 1;
	if (successes == GOOD_RUN)
		puts("working");
	has_complained = (has_complained || result < 0) && successes < GOOD_RUN;
	fflush(stdout);
	funlockfile(stdout);
}

bool load_is_over(void)
{
	return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

void load_check_reply(const char *reply, unsigned number)
{
	if (!reply || strtoul(reply, NULL, 10) != number) {
		fprintf(stderr, "request %u got the reply %s\n", number, reply ? reply : "NULL");
		_exit(EXIT_FAILURE);
	}
}

int load_give_up(void)
{
	fprintf(stderr, "%s\n", weir_error_message());
	return EXIT_FAILURE;
}

static void *keep_asking(void *argument)
{
	struct load *load = argument;

	while (!load_is_over())
		load_report(load->request(load->context, ++load->next_number));
	return NULL;
}

void load_run(int (*request)(void *context, unsigned number), void *context)
{
	struct load load = {.request = request, .context = context};
	pthread_t threads[LOAD_CLIENTS];
	size_t started = 0;

	while (started < LOAD_CLIENTS &&
	       !pthread_create(&threads[started], NULL, keep_asking, &load))
		started++;
	while (started)
		pthread_join(threads[--started], NULL);
}
