/* Starts the servers and the client, and runs a command in whichever form a test has chosen. */
#include "fixture.h"

#include <inttypes.h>

#include "base/error.h"

struct daemon real;
struct server scripted;
struct weir_beanstalk *client;
int form;
weir_duration patience = {30 * WEIR_SECOND};

static _Atomic(const struct step *) next_step;

void open_client(const char *address, const struct weir_beanstalk_config *config)
{
	struct weir_beanstalk_config patient = config ? *config : (struct weir_beanstalk_config){0};

	if (!patient.io_timeout.ns)
		patient.io_timeout = HANG_GUARD;
	assert_ok(weir_beanstalk_create(&client, &(struct weir_net_config){.address = address},
					&patient));
}

void start(const struct weir_beanstalk_config *config)
{
	daemon_start(&real);
	open_client(real.address, config);
}

void stop(void)
{
	clock_thaw();
	if (client)
		assert_ok(weir_beanstalk_destroy(client, HANG_GUARD));
	client = NULL;
	if (real.port)
		daemon_stop(&real);
	if (scripted.serve)
		server_stop(&scripted);
	if (next_step)
		ck_assert_msg(!next_step->hears, "the peer never heard %s", next_step->hears);
}

static void follow_script(struct peer *peer)
{
	char heard[1024];
	size_t size = 0;

	/* A step is taken at its first byte, as an idle connection has no part in the script. */
	while (peer_read(peer, &heard[size], 1)) {
		const struct step *step = next_step;

		heard[++size] = '\0';
		ck_assert_msg(step->hears && strncmp(heard, step->hears, size) == 0,
			      "the peer heard \"%s\"", heard);
		if (step->hears[size])
			continue;
		size = 0;
		next_step = step + 1;
		if (!step->says || !peer_say(peer, step->says))
			return;
	}
}

void start_script(const struct step *steps, const struct weir_beanstalk_config *config)
{
	next_step = steps;
	scripted.serve = follow_script;
	server_start(&scripted);
	open_client(scripted.address, config);
}

struct heard {
	struct weir_beanstalk_reply reply;
	struct weir_error error;
	atomic_bool is_done;
};

static void hear(void *user, struct weir_beanstalk_reply *reply)
{
	struct heard *heard = user;

	heard->reply = *reply;
	heard->error.cause = weir_error_cause();
	stpcpy(heard->error.message, weir_error_message());
	heard->is_done = true;
}

static int run_by_callback(struct weir_beanstalk *handle,
			   const struct weir_beanstalk_command *command,
			   struct weir_beanstalk_reply *reply)
{
	struct heard heard = {0};
	const int error = weir_beanstalk_call_async(handle, command, patience, hear, &heard, NULL);

	if (error)
		return reply->result = error;
	wait_until(heard.is_done);
	*reply = heard.reply;
	return reply->result ? weir__fail_because(reply->result, heard.error.cause, "%s",
						  heard.error.message)
			     : 0;
}

static int run_by_future(struct weir_beanstalk *handle,
			 const struct weir_beanstalk_command *command,
			 struct weir_beanstalk_reply *reply)
{
	struct weir_future *future;
	int result = weir_beanstalk_call_async(handle, command, patience, NULL, NULL, &future);

	if (result)
		return reply->result = result;
	result = weir_beanstalk_take_reply(future, weir_minutes(1e6), reply);
	weir_future_free(future);
	return result;
}

int run(struct weir_beanstalk *handle, const struct weir_beanstalk_command *command,
	struct weir_beanstalk_reply *reply)
{
	struct weir_beanstalk_reply got = {0};
	int result;

	if (form == BLOCKING)
		result = weir_beanstalk_call(handle, command, patience, &got);
	else if (form == BATCHED)
		result = weir_beanstalk_batch(handle, command, 1, patience, &got);
	else if (form == BY_FUTURE)
		result = run_by_future(handle, command, &got);
	else
		result = run_by_callback(handle, command, &got);
	ck_assert_int_eq(got.result, result);
	ck_assert(!result || (!got.job && !got.report));
	if (reply)
		*reply = got;
	else
		weir_beanstalk_reply_clear(&got);
	return result;
}

uint64_t put(const char *tube, const char *text)
{
	struct weir_beanstalk_reply reply;

	assert_ok(run(client, PUT(tube, text), &reply));
	return reply.id;
}

struct weir_beanstalk_job *reserve(struct weir_beanstalk *handle, const char *tube)
{
	struct weir_beanstalk_reply reply;

	assert_ok(run(handle, COMMAND(RESERVE, .tube = tube, .wait = HANG_GUARD), &reply));
	ck_assert(reply.job && reply.job->id == reply.id);
	return reply.job;
}

void take(const char *tube, const char *text)
{
	struct weir_beanstalk_job *job = reserve(client, tube);

	ck_assert_str_eq(job->body, text);
	assert_ok(run(client, COMMAND(DELETE, .job = job), NULL));
	weir_beanstalk_job_free(job);
}

static void run_errand(void *argument)
{
	struct errand *errand = argument;

	run(client, &errand->command, &errand->reply);
	errand->cause = weir_error_cause();
	stpcpy(errand->message, weir_error_message());
}

void errand_start(struct errand *errand, const struct weir_beanstalk_command *command)
{
	errand->command = *command;
	errand->thread = thread_start(run_errand, errand);
}

int errand_end(struct errand *errand)
{
	thread_join(errand->thread);
	return weir__fail_because(errand->reply.result, errand->cause, "%s", errand->message);
}

uint64_t server_stat(const char *field)
{
	return daemon_read(&real, "stats", field);
}

uint64_t tube_stat(const char *tube, const char *field)
{
	char command[256];

	snprintf(command, sizeof(command), "stats-tube %s", tube);
	return daemon_read(&real, command, field);
}

uint64_t job_stat(uint64_t id, const char *field)
{
	char command[64];

	snprintf(command, sizeof(command), "stats-job %" PRIu64, id);
	return daemon_read(&real, command, field);
}

struct weir_pool_stats pool_stats(enum weir_beanstalk_pool which)
{
	struct weir_pool_stats stats;

	assert_ok(weir_pool_get_stats(weir_beanstalk_get_pool(client, which), &stats));
	return stats;
}
