/*
 * One runner is summoned at a time, and summons the next only if it sees more
 * requests. So quick methods share a thread, and slow ones get one each.
 */
#include "rpc/crew.h"

#include "base/worker.h"
#include "rpc/request.h"

/* The first three run under the lock. */

/* True if the caller must call summon(), once it has unlocked. */
static bool needs_runner(struct weir_crew *crew)
{
	if (STAILQ_EMPTY(&crew->turns) || crew->one_is_summoned ||
	    crew->runners == crew->max_runners)
		return false;
	crew->one_is_summoned = true;
	crew->runners++;
	return true;
}

static void line_up(struct weir_crew *crew, struct weir_channel *channel)
{
	if (channel->queue.has_turn || STAILQ_EMPTY(&channel->queue.requests))
		return;
	channel->queue.has_turn = true;
	STAILQ_INSERT_TAIL(&crew->turns, channel, queue.turn);
}

static struct weir_rpc_request *take_request(struct weir_crew *crew)
{
	struct weir_channel *channel;

	while ((channel = STAILQ_FIRST(&crew->turns))) {
		struct weir_rpc_request *request = STAILQ_FIRST(&channel->queue.requests);

		STAILQ_REMOVE_HEAD(&crew->turns, queue.turn);
		channel->queue.has_turn = false;
		/* Its replies would only pile up. It calls again once the peer has read some. */
		if (request->wants_reply && weir__channel_is_congested(channel))
			continue;
		STAILQ_REMOVE_HEAD(&channel->queue.requests, link);
		line_up(crew, channel);
		return request;
	}
	return NULL;
}

static void summon(struct weir_endpoint *endpoint)
{
	weir__endpoint_begin_work(endpoint);
	weir__worker_post(&endpoint->crew.summons);
}

static void run_requests(struct weir_task *summons)
{
	struct weir_endpoint *endpoint = container_of(summons, struct weir_endpoint, crew.summons);
	struct weir_crew *crew = &endpoint->crew;
	struct weir_rpc_request *request;
	struct weir_frame frame;

	weir__frame_enter(&weir__rpc_thread.callbacks, &frame, endpoint);
	pthread_mutex_lock(&crew->lock);
	crew->one_is_summoned = false;
	while ((request = take_request(crew))) {
		const bool summons_another = needs_runner(crew);

		pthread_mutex_unlock(&crew->lock);
		if (summons_another)
			summon(endpoint);
		weir__request_run(request);
		pthread_mutex_lock(&crew->lock);
	}
	crew->runners--;
	pthread_mutex_unlock(&crew->lock);
	weir__frame_leave(&weir__rpc_thread.callbacks, &frame);
	weir__endpoint_end_work(endpoint);
}

void weir__crew_init(struct weir_crew *crew, unsigned max_runners)
{
	*crew = (struct weir_crew){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.turns = STAILQ_HEAD_INITIALIZER(crew->turns),
		.max_runners = max_runners,
		.summons = {.run = run_requests},
	};
}

void weir__crew_queue(struct weir_channel *channel, struct weir_request_list *requests)
{
	struct weir_crew *crew = &channel->endpoint->crew;

	pthread_mutex_lock(&crew->lock);
	STAILQ_CONCAT(&channel->queue.requests, requests);
	line_up(crew, channel);
	pthread_mutex_unlock(&crew->lock);
}

void weir__crew_call(struct weir_channel *channel)
{
	struct weir_crew *crew = &channel->endpoint->crew;
	bool summons;

	pthread_mutex_lock(&crew->lock);
	line_up(crew, channel);
	summons = needs_runner(crew);
	pthread_mutex_unlock(&crew->lock);
	if (summons)
		summon(channel->endpoint);
}
