/* Reading a long reply a line or a record at a time, against stdio on the socket. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stage.h"

#define REPLY_SIZE ((size_t)1 << 20)

/* A line is the payload and an LF. */
static size_t line_size(const struct net_stage *stage)
{
	return stage->part_size + 1;
}

static size_t lines_in_reply(const struct net_stage *stage)
{
	return (REPLY_SIZE + line_size(stage) - 1) / line_size(stage);
}

static void answer_with_lines(struct peer *peer)
{
	const struct net_stage *stage = (const struct net_stage *)peer->server;
	const size_t size = lines_in_reply(stage) * line_size(stage);
	char *reply = memset(bench_allocate(1, size), 'x', size), request;

	for (size_t end = line_size(stage); end <= size; end += line_size(stage))
		reply[end - 1] = '\n';
	while (peer_read(peer, &request, 1) && peer_write(peer, reply, size))
		;
	free(reply);
}

BENCH_INLINE void read_replies(struct bench_thread *thread, void *source, void (*ask)(void *source),
			       bool (*read_one)(void *source, char *line, size_t size))
{
	const struct net_stage *stage = thread->trial->state;
	const size_t size = line_size(stage), count = lines_in_reply(stage);
	char *line = bench_allocate(1, size + 1);

	do {
		ask(source);
		for (size_t i = 0; i < count; i++)
			if (!read_one(source, line, size))
				bench_die("a line was wrong");
		thread->operations += count;
	} while (bench_running(thread));
	free(line);
}

static void ask_conn(void *conn)
{
	bench_check(weir_conn_send_all(conn, "?", 1, NET_TIMEOUT), "sending");
}

static bool receive_line(void *conn, char *line, size_t size)
{
	return weir_conn_recv_line(conn, line, size, NET_TIMEOUT) == (ssize_t)size - 1;
}

static bool receive_record(void *conn, char *line, size_t size)
{
	return weir_conn_recv_exact(conn, line, size, NET_TIMEOUT) == 0 && line[size - 1] == '\n';
}

BENCH_INLINE void read_conn(struct bench_thread *thread,
			    bool (*read_one)(void *source, char *line, size_t size))
{
	const struct net_stage *stage = thread->trial->state;
	struct weir_lease lease;

	bench_check(weir_claim(stage->pool, NET_TIMEOUT, &lease), "claiming");
	read_replies(thread, lease.object, ask_conn, read_one);
	weir_conn_done(lease.object);
	bench_check(weir_release(&lease), "releasing");
}

static void ask_file(void *file)
{
	if (write(fileno(file), "?", 1) != 1)
		bench_die_of(errno, "cannot send");
}

static bool get_line(void *file, char *line, size_t size)
{
	return fgets(line, (int)size + 1, file) && line[size - 1] == '\n';
}

static bool get_record(void *file, char *line, size_t size)
{
	return fread(line, 1, size, file) == size && line[size - 1] == '\n';
}

BENCH_INLINE void read_file(struct bench_thread *thread,
			    bool (*read_one)(void *source, char *line, size_t size))
{
	const struct net_stage *stage = thread->trial->state;
	FILE *file = fdopen(dup(stage->clients[thread->index].fd), "r");
	char buffer[65536];

	if (!file || setvbuf(file, buffer, _IOFBF, sizeof(buffer)))
		bench_die_of(errno, "cannot put stdio on a socket");
	read_replies(thread, file, ask_file, read_one);
	fclose(file);
}

static void receive_lines(struct bench_thread *thread)
{
	read_conn(thread, receive_line);
}

static void receive_records(struct bench_thread *thread)
{
	read_conn(thread, receive_record);
}

static void get_lines(struct bench_thread *thread)
{
	read_file(thread, get_line);
}

static void get_records(struct bench_thread *thread)
{
	read_file(thread, get_record);
}

static const struct bench_contender contenders[] = {
	{NET_CONTENDER("weir", "lines", net_set_up_pool, receive_lines)},
	{NET_CONTENDER("stdio", "lines", net_set_up_clients, get_lines)},
	{NET_CONTENDER("weir", "records", net_set_up_pool, receive_records)},
	{NET_CONTENDER("stdio", "records", net_set_up_clients, get_records)},
};

static const struct net_plan plan = {.kind = SERVER_TCP, .serve = answer_with_lines};

#define STREAM(what)                                                                               \
	.name = "net-stream/" what, .family = (what), .unit = (what), .peer = "stdio",             \
	.detail = &plan, .defaults = {.threads = 1, .payload = 24}

static const struct bench_workload workloads[] = {
	{STREAM("lines"), .summary = "weir_conn_recv_line() through 1 MiB, against fgets()"},
	{STREAM("records"), .summary = "weir_conn_recv_exact() through 1 MiB, against fread()"},
};

BENCH_REGISTER(contenders, contenders);
BENCH_REGISTER(workloads, workloads);
