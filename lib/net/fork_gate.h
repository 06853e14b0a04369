/*
 * OpenSSL takes process-wide locks to set a connection up and to free it, and a
 * child would inherit them locked. fork() waits for every other thread that is
 * between these two calls. They nest.
 */
#ifndef WEIR_NET_FORK_GATE_H
#define WEIR_NET_FORK_GATE_H

void weir__hold_forks(void);
void weir__allow_forks(void);

/*
 * OpenSSL also takes such a lock at a thread's first call, and at that thread's
 * exit. This puts both within a hold. Call it before any use of OpenSSL
 * outside one.
 */
void weir__enrol_thread(void);

#endif
