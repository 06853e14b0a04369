/* A peer is the user's reference to a channel. */
#include "base/error.h"
#include "rpc/request.h"

struct weir_rpc_peer {
	struct weir_channel channel;
};

struct weir_rpc_peer *weir_rpc_request_get_peer(struct weir_rpc_request *request)
{
	if (!request)
		return NULL;
	weir__ref_take(&request->channel->ref);
	return container_of(request->channel, struct weir_rpc_peer, channel);
}

int weir_rpc_peer_notify(struct weir_rpc_peer *peer, const char *method, struct weir_bytes params)
{
	const struct weir_contents contents = {WEIR_NOTIFICATION, method, params, false};
	struct weir_outgoing message;
	int error;

	if (!peer || !method)
		return weir__fail_null(__func__, peer ? "method" : "peer");
	error = weir__endpoint_check(peer->channel.endpoint, __func__);
	if (!error)
		error = weir__outgoing_make(&message, &contents,
					    peer->channel.endpoint->limits.max_message);
	if (error)
		return error;
	weir__outgoing_set_id(&message, 0);
	return weir__channel_send(&peer->channel, &message, SEND_LATER);
}

const char *weir_rpc_peer_get_address(const struct weir_rpc_peer *peer)
{
	return peer ? peer->channel.address : NULL;
}

void weir_rpc_peer_free(struct weir_rpc_peer *peer)
{
	if (peer && !weir__is_inherited(peer->channel.endpoint->forks))
		weir__ref_drop(&peer->channel.ref);
}
