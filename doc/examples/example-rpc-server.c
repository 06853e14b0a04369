/* A MessagePack-RPC server with three methods. It stops gracefully on SIGINT or SIGTERM. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <weir/rpc.h>

/* MessagePack's integers go from INT64_MIN to UINT64_MAX. One of the two parts is zero. */
struct integer {
	uint64_t positive;
	int64_t negative;
};

static bool take_integer(struct weir_bytes *from, struct integer *integer)
{
	*integer = (struct integer){0};
	return weir_unpack(from, "U", &integer->positive) == 0 ||
	       weir_unpack(from, "I", &integer->negative) == 0;
}

static int add_integers(struct weir_rpc_request *request, struct integer a, struct integer b)
{
	uint64_t positive, sum;
	int64_t negative;

	if (__builtin_add_overflow(a.positive, b.positive, &positive) ||
	    __builtin_add_overflow(a.negative, b.negative, &negative))
		return weir_fail(-ERANGE, "the sum does not fit in 64 bits");
	if (__builtin_add_overflow(positive, negative, &sum))
		return weir_rpc_reply_pack(request, "I", negative + (int64_t)positive);
	return weir_rpc_reply_pack(request, "U", sum);
}

/* Integers add exactly. If either is a float, so is the sum. */
static int add(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	struct weir_bytes rest = params;
	struct integer a, b;
	size_t count;
	double x, y;
	int error;

	(void)context;
	if (weir_unpack(&rest, "a", &count) == 0 && count == 2 && take_integer(&rest, &a) &&
	    take_integer(&rest, &b))
		return add_integers(request, a, b);
	error = weir_unpack(&params, "[ff]", &x, &y);
	if (error)
		return weir_fail(error, "add takes two numbers: %s", weir_error_message());
	return weir_rpc_reply_pack(request, "f", x + y);
}

static int echo(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	struct weir_bytes x;
	const int error = weir_unpack(&params, "[o]", &x);

	(void)context;
	if (error)
		return weir_fail(error, "echo takes one value: %s", weir_error_message());
	return weir_rpc_reply(request, x);
}

static int sleep_for(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	struct weir_bytes given, number;
	struct timespec span;
	weir_duration duration;
	double ms;
	int error = weir_unpack(&params, "[o]", &given);

	(void)context;
	if (!error) {
		number = given;
		error = weir_unpack(&number, "f", &ms);
	}
	if (error)
		return weir_fail(error, "sleep takes one number: %s", weir_error_message());
	if (!(ms >= 0 && ms <= 3600e3))
		return weir_fail(-ERANGE, "sleep takes from 0 to 3600000 ms");
	duration = weir_ms(ms);
	span = (struct timespec){duration.ns / WEIR_SECOND, duration.ns % WEIR_SECOND};
	nanosleep(&span, NULL);
	return weir_rpc_reply(request, given);
}

static const struct weir_rpc_method methods[] = {
	{"add", add, WEIR_RPC_INLINE},
	{"echo", echo, WEIR_RPC_INLINE},
	{"sleep", sleep_for, 0},
};

static int report_failure(void)
{
	fprintf(stderr, "example-rpc-server: %s\n", weir_error_message());
	return 1;
}

int main(int argc, char **argv)
{
	const struct weir_rpc_server_config config = {
		.address = argc == 2 ? argv[1] : NULL,
		.methods = methods,
		.method_count = sizeof(methods) / sizeof(methods[0]),
		.workers = 1024, /* each sleep holds one; they start on demand */
	};
	struct weir_rpc_server *server;
	sigset_t stops;
	int received;

	if (argc != 2 || argv[1][0] == '-') {
		fputs("usage: example-rpc-server ADDRESS   such as 127.0.0.1:7000 or unix:PATH\n",
		      stderr);
		return 2;
	}
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stops, NULL);
	if (weir_rpc_server_create(&server, &config) != 0)
		return report_failure();
	printf("listening on %s\n", weir_rpc_server_get_address(server));
	fflush(stdout);
	sigwait(&stops, &received);
	return weir_rpc_server_destroy(server, weir_seconds(10)) ? report_failure() : 0;
}
