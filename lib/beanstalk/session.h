/*
 * What stays with a connection from lease to lease: the tubes that the server
 * has for it, and a buffer of bytes to send.
 */
#ifndef WEIR_BEANSTALK_SESSION_H
#define WEIR_BEANSTALK_SESSION_H

#include "beanstalk/command.h"

struct watched_tube {
	char name[WEIR_BEANSTALK_MAX_NAME + 1];
	bool is_certain;   /* no watch or ignore of it has gone unconfirmed */
	bool is_wanted;	   /* by the latest reserve */
	size_t next_guess; /* where the tube lies that followed it in that reserve's list */
};

struct session {
	char used[WEIR_BEANSTALK_MAX_NAME + 1];
	char asked_to_use[WEIR_BEANSTALK_MAX_NAME + 1];
	struct watched_tube *watched; /* all that the server may be watching, sorted by name */
	size_t watched_count;
	size_t watched_capacity;
	size_t first_guess; /* the guesses spare a list that repeats its searches */

	char *output;
	size_t output_size;
	size_t output_capacity;
};

/* The connection's session, which is made at first sight. NULL if memory is short. */
struct session *weir__session_of(struct weir_conn *conn);

/* Where `size` more bytes of output can be written, or NULL. Add what is written to output_size. */
char *weir__session_room(struct session *session, size_t size);

/*
 * Adds to the output the lines that choose the command's tubes, and returns how
 * many those are: zero if they are chosen already. On failure it adds nothing.
 */
int weir__session_choose_tubes(struct session *session,
			       const struct weir_beanstalk_command *command);

/* The server has agreed to each of those lines, the last time with `word`. */
void weir__session_confirm(struct session *session, enum answer_word word);

#endif
