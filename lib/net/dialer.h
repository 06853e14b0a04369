/* What a weir_net_config comes to, and the steps of making one connection by it. */
#ifndef WEIR_NET_DIALER_H
#define WEIR_NET_DIALER_H

#include "net/resolve.h"
#include "net/stopper.h"

struct weir_dialer {
	struct weir_net_config config; /* for its callbacks and flags: its strings are not ours */
	void *context;
	struct weir_address_list *addresses; /* NULL with choose_address */
	struct sockaddr_storage local;	     /* AF_UNSPEC if there is none */
	struct weir_tls_client *tls;
	int64_t connect_timeout;
	atomic_size_t rotation; /* how many connects have begun, with `rotate` */
	struct weir_stopper stopper;
};

/* Checks the config, and loads its files. `context` is for its callbacks. */
WEIR_PRIVATE int weir__dialer_init(struct weir_dialer *dialer, const struct weir_net_config *config,
				   void *context);

/* After the last of its connections. */
WEIR_PRIVATE void weir__dialer_finish(struct weir_dialer *dialer);

/* Interrupts every connect, now and from now on. */
WEIR_PRIVATE void weir__dialer_stop(struct weir_dialer *dialer);

/* Makes one connection, to whichever address works first. In race.c. */
WEIR_PRIVATE int weir__dial(struct weir_dialer *dialer, struct weir_conn **conn);

/* The rest are the steps of that. */

/* Asks choose_address. The caller frees the list. */
int weir__dialer_choose(const struct weir_dialer *dialer, struct weir_address_list **list);

/* Makes a connection whose socket is ready for connect(). */
int weir__dialer_open(const struct weir_dialer *dialer, const struct weir_address *address,
		      int family, struct weir_conn **conn);

/* Takes a connected socket through before_tls, TLS and on_connect. */
int weir__dialer_greet(const struct weir_dialer *dialer, const struct weir_address *address,
		       struct weir_conn *conn, int64_t deadline);

#endif
