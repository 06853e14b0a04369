/* Shuts a client down: ends its waiting reserves, awaits the rest, and then interrupts that. */
#include <errno.h>

#include "base/clock.h"
#include "beanstalk/line.h"

/* What a line may still be doing. */
enum activity {
	IS_DRIVEN = 1,
	IS_CONNECTED = 2,
	OWES_CALLBACKS = 4,
};

static size_t count_active(struct client *client, unsigned activities)
{
	size_t count = 0;

	pthread_mutex_lock(&client->lock);
	for (struct line *line = LIST_FIRST(&client->lines); line; line = LIST_NEXT(line, link)) {
		pthread_mutex_lock(&line->lock);
		count += (activities & IS_DRIVEN && line->driver != DRIVER_NONE) ||
			 (activities & IS_CONNECTED && line->lease.object) ||
			 (activities & OWES_CALLBACKS && line->undelivered.count);
		pthread_mutex_unlock(&line->lock);
	}
	pthread_mutex_unlock(&client->lock);
	return count;
}

/* Returns how many lines are still active at the deadline. */
static size_t await_lines(struct client *client, unsigned activities, int64_t deadline)
{
	for (;;) {
		const uint32_t heard = weir__bell_listen(&client->line_changed);
		const size_t count = count_active(client, activities);

		if (!count || weir__clock_now() >= deadline)
			return count;
		weir__bell_wait(&client->line_changed, heard, deadline);
	}
}

static void interrupt(struct line *line)
{
	pthread_mutex_lock(&line->lock);
	weir__line_interrupt(line);
	pthread_mutex_unlock(&line->lock);
}

/* Calls `end` on every line, and fails the claims that wait on one pool. */
static void end_lines(struct client *client, void (*end)(struct line *line),
		      enum weir_beanstalk_pool pool)
{
	struct weir_error_scope scope;

	pthread_mutex_lock(&client->lock);
	for (struct line *line = LIST_FIRST(&client->lines); line; line = LIST_NEXT(line, link))
		end(line);
	pthread_mutex_unlock(&client->lock);
	weir__error_scope_enter(&scope);
	weir_pool_shutdown(client->pools[pool], (weir_duration){0});
	weir__error_scope_leave(&scope, 0);
}

int weir__client_shut_down(struct client *client, weir_duration timeout, int64_t deadline)
{
	const unsigned callbacks =
		weir__frames_include(&weir__client_callbacks, client) ? 0 : OWES_CALLBACKS;
	size_t unfinished;

	atomic_store_explicit(&client->is_closing, true, memory_order_relaxed);
	end_lines(client, weir__line_end_waits, WEIR_BEANSTALK_RESERVES);
	unfinished = await_lines(client, IS_DRIVEN | IS_CONNECTED | callbacks, deadline);
	end_lines(client, interrupt, WEIR_BEANSTALK_COMMANDS);
	/* An interrupted driver waits for nothing. */
	await_lines(client, IS_DRIVEN, WEIR_NEVER);
	if (!unfinished)
		return 0;
	return weir_fail(-ETIMEDOUT,
			 "after %s, %zu connections still had a command, a callback, a job or a "
			 "holder, and were closed",
			 weir__span_text(timeout.ns).text, unfinished);
}

int weir_beanstalk_shutdown(struct weir_beanstalk *client, weir_duration timeout)
{
	const int error = weir__client_check_own(client, __func__);

	return error ? error
		     : weir__client_shut_down(client->client, timeout, weir__deadline(timeout));
}
