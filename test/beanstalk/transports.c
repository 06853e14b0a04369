/* The client over each kind of connection, through a relay to the real server. */
#include <poll.h>
#include <unistd.h>

#include "fixture.h"

/* Passes the real server's answers on in pieces, each a write or a TLS record of its own. */
static void relay(struct peer *peer)
{
	struct pollfd polled[] = {{.fd = peer->fd, .events = POLLIN},
				  {.fd = daemon_connect(&real), .events = POLLIN}};
	struct random random = random_start(peer->number);
	char bytes[4096];
	ssize_t size = 1;

	while (size > 0) {
		if ((peer->ssl && SSL_has_pending(peer->ssl)) ||
		    (poll(polled, length_of(polled), -1) > 0 && polled[0].revents)) {
			size = write(polled[1].fd, bytes, peer_read(peer, bytes, sizeof(bytes)));
		} else {
			size = read(polled[1].fd, bytes, (size_t)1 << random_below(&random, 13));
			size = size > 0 && peer_write(peer, bytes, (size_t)size);
		}
	}
	close(polled[1].fd);
}

TEST_EACH(commands_work_in_pieces_over_tcp_unix_sockets_and_tls, FORMS *SERVER_KINDS)
{
	struct certificate authority = certificate_make(NULL, "DNS:authority.test");
	struct certificate identity = certificate_make(&authority, "IP:127.0.0.1");
	static char large[60000];
	struct weir_net_config net = {.address = scripted.address};

	form = variant % FORMS;
	memset(large, 'x', sizeof(large) - 1);
	daemon_start(&real);
	scripted = (struct server){
		.kind = (enum server_kind)(variant / FORMS), .serve = relay, .identity = &identity};
	server_start(&scripted);
	if (scripted.kind == SERVER_TLS)
		net.ca_file = authority.path;
	assert_ok(weir_beanstalk_create(&client, &net, CONFIG(.io_timeout = HANG_GUARD)));
	put("t", "small");
	put("t", large);
	take("t", "small");
	take("t", large);
	stop();
	certificate_free(&identity);
	certificate_free(&authority);
}
