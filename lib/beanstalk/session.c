/* Works out which use, watch and ignore lines a command needs on one connection. */
#include "beanstalk/session.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static void free_session(void *user)
{
	struct session *session = user;

	free(session->watched);
	free(session->output);
	free(session);
}

struct session *weir__session_of(struct weir_conn *conn)
{
	struct session *session = weir_conn_get_user(conn);
	struct watched_tube *watched;

	if (session)
		return session;
	session = malloc(sizeof(*session));
	watched = malloc(sizeof(*watched));
	if (!session || !watched) {
		free(session);
		free(watched);
		return NULL;
	}
	*watched = (struct watched_tube){.is_certain = true, .name = DEFAULT_TUBE};
	*session = (struct session){.used = DEFAULT_TUBE,
				    .watched = watched,
				    .watched_count = 1,
				    .watched_capacity = 1};
	weir_conn_set_user(conn, session, free_session);
	return session;
}

/* Returns the array, moved if need be so that it holds `needed` items; or NULL. */
static void *grow(void *array, size_t *capacity, size_t needed, size_t item_size)
{
	if (needed <= *capacity)
		return array;
	array = realloc(array, 2 * needed * item_size);
	if (array)
		*capacity = 2 * needed;
	return array;
}

char *weir__session_room(struct session *session, size_t size)
{
	char *output =
		grow(session->output, &session->output_capacity, session->output_size + size, 1);

	if (!output)
		return NULL;
	session->output = output;
	return output + session->output_size;
}

/* There is room for it. */
static void add_line(struct session *session, const char *verb, const char *name)
{
	char *end = stpcpy(session->output + session->output_size, verb);

	end = stpcpy(stpcpy(end, name), "\r\n");
	session->output_size = (size_t)(end - session->output);
}

static int use(struct session *session, const char *name)
{
	if (strcmp(session->used, name) == 0)
		return 0;
	if (!weir__session_room(session, COMMAND_LINE_CAPACITY))
		return weir__fail_memory("a command");
	stpcpy(session->asked_to_use, name);
	add_line(session, "use ", name);
	return 1;
}

static int compare_tubes(const void *one, const void *other)
{
	return strcmp(one, other);
}

_Static_assert(offsetof(struct watched_tube, name) == 0, "a tube compares as its name");

/* Among the first `count`, which are sorted. *guess is where it was the last time. */
static struct watched_tube *find(struct session *session, size_t count, const char *name,
				 size_t *guess)
{
	struct watched_tube *tube;

	if (*guess < count && strcmp(session->watched[*guess].name, name) == 0)
		return &session->watched[*guess];
	tube = bsearch(name, session->watched, count, sizeof(*tube), compare_tubes);
	if (tube)
		*guess = (size_t)(tube - session->watched);
	return tube;
}

static bool make_room_to_watch(struct session *session, const char *const *names)
{
	size_t most = session->watched_count;
	struct watched_tube *watched;

	while (*names++)
		most++;
	watched = grow(session->watched, &session->watched_capacity, most, sizeof(*watched));
	if (watched)
		session->watched = watched;
	return watched && weir__session_room(session, most * COMMAND_LINE_CAPACITY);
}

/* A list may name a new tube twice. */
static void sort_and_drop_repeats(struct session *session)
{
	struct watched_tube *watched = session->watched;
	size_t last = 0;

	qsort(watched, session->watched_count, sizeof(*watched), compare_tubes);
	for (size_t i = 1; i < session->watched_count; i++)
		if (strcmp(watched[i].name, watched[last].name) != 0)
			memmove(&watched[++last], &watched[i], sizeof(*watched));
	session->watched_count = last + 1;
}

/* Marks just these as wanted, and adds those that are new. There is room for them. */
static void want(struct session *session, const char *const *names)
{
	const size_t known = session->watched_count;
	size_t *guess = &session->first_guess;

	for (size_t i = 0; i < known; i++)
		session->watched[i].is_wanted = false;
	for (; *names; names++) {
		struct watched_tube *tube = find(session, known, *names, guess);

		if (!tube) {
			tube = &session->watched[session->watched_count++];
			*tube = (struct watched_tube){0};
			stpcpy(tube->name, *names);
		}
		tube->is_wanted = true;
		guess = &tube->next_guess;
	}
	if (session->watched_count > known)
		sort_and_drop_repeats(session);
}

/* The watches go first, as the last tube cannot be ignored. */
static int watch(struct session *session, const char *const *names)
{
	int lines = 0;

	if (!make_room_to_watch(session, names))
		return weir__fail_memory("a list of tubes");
	want(session, names);
	for (size_t i = 0; i < session->watched_count; i++) {
		const struct watched_tube *tube = &session->watched[i];

		if (tube->is_wanted && !tube->is_certain) {
			add_line(session, "watch ", tube->name);
			lines++;
		}
	}
	for (size_t i = 0; i < session->watched_count; i++) {
		struct watched_tube *tube = &session->watched[i];

		if (!tube->is_wanted) {
			tube->is_certain = false;
			add_line(session, "ignore ", tube->name);
			lines++;
		}
	}
	return lines;
}

int weir__session_choose_tubes(struct session *session,
			       const struct weir_beanstalk_command *command)
{
	const char *const only[] = {weir__command_tube(command), NULL};

	if (weir__command_has(command, USES_TUBE))
		return use(session, only[0]);
	if (weir__command_has(command, WATCHES_TUBES))
		return watch(session, command->tubes ? command->tubes : only);
	return 0;
}

void weir__session_confirm(struct session *session, enum answer_word word)
{
	size_t kept = 0;

	if (word == WORD_USING) {
		stpcpy(session->used, session->asked_to_use);
		return;
	}
	for (size_t i = 0; i < session->watched_count; i++)
		if (session->watched[i].is_wanted) {
			session->watched[i].is_certain = true;
			memmove(&session->watched[kept++], &session->watched[i],
				sizeof(session->watched[i]));
		}
	session->watched_count = kept;
}
