/*
 * One runner is summoned at a time, and summons the next only if it sees more
 * requests. So quick methods share a thread, and slow ones get one each.
 */
#include "rpc/runners.h"

#include "base/worker.h"
#include "rpc/request.h"

/* The first three run under the lock. */

/* True if the caller must call summon(), once it has unlocked. */
static bool needs_runner(struct weir_runners *runners)
{
	if (STAILQ_EMPTY(&runners->turns) || runners->one_is_summoned ||
	    runners->count == runners->most)
		return false;
	runners->one_is_summoned = true;
	runners->count++;
	return true;
}

static void line_up(struct weir_runners *runners, struct weir_channel *channel)
{
	if (channel->queue.has_turn || STAILQ_EMPTY(&channel->queue.requests))
		return;
	channel->queue.has_turn = true;
	STAILQ_INSERT_TAIL(&runners->turns, channel, queue.turn);
}

static struct weir_rpc_request *take_request(struct weir_runners *runners)
{
	struct weir_channel *channel;

	while ((channel = STAILQ_FIRST(&runners->turns))) {
		struct weir_rpc_request *request = STAILQ_FIRST(&channel->queue.requests);

		STAILQ_REMOVE_HEAD(&runners->turns, queue.turn);
		channel->queue.has_turn = false;
		/* Its replies would only pile up. It calls again once the peer has read some. */
		if (request->wants_reply && weir__channel_is_congested(channel))
			continue;
		STAILQ_REMOVE_HEAD(&channel->queue.requests, link);
		line_up(runners, channel);
		return request;
	}
	return NULL;
}

static void summon(struct weir_endpoint *endpoint)
{
	weir__endpoint_begin_work(endpoint);
	weir__worker_post(&endpoint->runners.summons);
}

static void run_requests(struct weir_task *summons)
{
	struct weir_endpoint *endpoint =
		container_of(summons, struct weir_endpoint, runners.summons);
	struct weir_runners *runners = &endpoint->runners;
	struct weir_rpc_request *request;
	struct weir_frame frame;

	weir__frame_enter(&weir__rpc_thread.callbacks, &frame, endpoint);
	pthread_mutex_lock(&runners->lock);
	runners->one_is_summoned = false;
	while ((request = take_request(runners))) {
		const bool summons_another = needs_runner(runners);

		pthread_mutex_unlock(&runners->lock);
		if (summons_another)
			summon(endpoint);
		weir__request_run(request);
		pthread_mutex_lock(&runners->lock);
	}
	runners->count--;
	pthread_mutex_unlock(&runners->lock);
	weir__frame_leave(&weir__rpc_thread.callbacks, &frame);
	weir__endpoint_end_work(endpoint);
}

void weir__runners_init(struct weir_runners *runners, unsigned most)
{
	*runners = (struct weir_runners){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.turns = STAILQ_HEAD_INITIALIZER(runners->turns),
		.most = most,
		.summons = {.run = run_requests},
	};
}

void weir__runners_queue(struct weir_channel *channel, struct weir_request_list *requests)
{
	struct weir_runners *runners = &channel->endpoint->runners;

	pthread_mutex_lock(&runners->lock);
	STAILQ_CONCAT(&channel->queue.requests, requests);
	line_up(runners, channel);
	pthread_mutex_unlock(&runners->lock);
}

void weir__runners_call(struct weir_channel *channel)
{
	struct weir_runners *runners = &channel->endpoint->runners;
	bool summons;

	pthread_mutex_lock(&runners->lock);
	line_up(runners, channel);
	summons = needs_runner(runners);
	pthread_mutex_unlock(&runners->lock);
	if (summons)
		summon(channel->endpoint);
}
