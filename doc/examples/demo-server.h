/* The server that demo-net kills and starts again. These end the program if they fail. */
#ifndef DEMO_SERVER_H
#define DEMO_SERVER_H

#include <netinet/in.h>
#include <sys/types.h>

/* Returns a socket that is bound and does not listen. Fills in the port, if that is zero. */
int server_bind(struct sockaddr_in *address);
pid_t server_start(struct sockaddr_in *address);
void server_kill(pid_t server);

#endif
