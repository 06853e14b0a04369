/* A held connection: a line with a handle of its own, which counts as a holder. */
#include <errno.h>

#include "base/clock.h"
#include "beanstalk/caller.h"
#include "beanstalk/outcome.h"

/* Returns the cause of a failure. */
static int hold_line(struct line *line, weir_duration timeout)
{
	const struct caller caller = {timeout, weir__deadline(timeout), line};
	int error = 0;

	pthread_mutex_lock(&line->lock);
	if (weir__line_is_closing(line))
		error = weir__fail_ended(-ESHUTDOWN);
	else
		line->driver = DRIVER_CALLER;
	pthread_mutex_unlock(&line->lock);
	if (error)
		return error;
	error = weir__caller_connect(&caller);
	pthread_mutex_lock(&line->lock);
	line->holders += !error;
	pthread_mutex_unlock(&line->lock);
	weir__caller_stop(&caller);
	return error;
}

int weir_beanstalk_hold(struct weir_beanstalk *client, weir_duration timeout,
			struct weir_beanstalk **held)
{
	struct line *line;
	int error;

	if (!held)
		return weir__fail_null(__func__, "held");
	*held = NULL;
	error = weir__client_check_own(client, __func__);
	if (!error)
		error = weir__line_create(&line, client->client, WEIR_BEANSTALK_RESERVES);
	if (error)
		return error;
	error = hold_line(line, timeout);
	if (!error) {
		*held = &line->handle;
		return 0;
	}
	weir__ref_drop(&line->ref);
	return weir__fail_because(weir__unsent_code(error), error, "no connection to hold: %s",
				  weir_error_message());
}

void weir_beanstalk_let_go(struct weir_beanstalk *held)
{
	struct line *line = held ? held->held : NULL;

	if (!line || weir__is_inherited(held->client->forks))
		return;
	pthread_mutex_lock(&line->lock);
	line->holders--;
	weir__line_settle(line);
	pthread_mutex_unlock(&line->lock);
	weir__ref_drop(&line->ref);
}
