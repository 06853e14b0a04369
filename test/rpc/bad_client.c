/* Our server against clients that the test plays by hand. */
#include <linux/tcp.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rpc/raw.h"

static void start(void)
{
	server_start((struct weir_rpc_server_config){0});
}

TEST(names_may_be_binary_and_integers_of_any_width)
{
	int fd;

	start();
	fd = raw_connect();
	raw_send(fd, LITERAL("\xdc\x00\x04\xd0\x00\xcf\0\0\0\0\xff\xff\xff\xff\xc5\x00\x03"
			     "add\x92\xd3\0\0\0\0\0\0\0\x05\xcd\x00\x01"));
	assert_same_bytes(raw_receive(fd), LITERAL("\x94\x01\xce\xff\xff\xff\xff\xc0\x06"));
	raw_send(fd, packed("[iis[ii]]", 0, 0, "add", 1, 1));
	assert_same_bytes(raw_receive(fd), LITERAL("\x94\x01\x00\xc0\x02"));
	close(fd);
	server_stop();
}

TEST(unknown_notifications_and_stray_responses_are_ignored)
{
	int fd;

	start();
	fd = raw_connect();
	raw_send(fd, packed("[is[]] [iinn] [is[s]]", 2, "nothing", 1, 5, 2, "fail", "unheard"));
	raw_assert_served(fd);
	close(fd);
	server_stop();
}

TEST(errors_go_out_as_strings_that_are_always_utf8)
{
	int fd;

	start();
	fd = raw_connect();
	raw_send(fd, packed("[iiB[]]", 0, 1, LITERAL("caf\xc3\xa9\xff\0\xf4\x90\xc3")));
	assert_same_bytes(raw_receive(fd),
			  packed("[iisn]", 1, 1,
				 "unknown method: caf\xc3\xa9\ufffd\ufffd\ufffd\ufffd\ufffd"));
	raw_send(fd, packed("[iis[s]]", 0, 2, "fail", "disk full"));
	assert_same_bytes(raw_receive(fd), packed("[iisn]", 1, 2, "disk full"));
	close(fd);
	server_stop();
}

TEST(calls_sent_a_byte_at_a_time_or_many_at_once_are_answered_alike)
{
	struct weir_packer calls = {0};
	int fd;

	for (int i = 1; i <= 20; i++)
		assert_ok(weir_pack(&calls, "[iis[ii]]", 0, i, "add", i, 1000));
	start();
	fd = raw_connect();
	for (size_t i = 0; i < calls.bytes.size; i++)
		raw_send(fd, weir_bytes_of((const char *)calls.bytes.data + i, 1));
	raw_send(fd, calls.bytes);
	for (int i = 0; i < 40; i++)
		assert_same_bytes(raw_receive(fd), packed("[iini]", 1, i % 20 + 1, i % 20 + 1001));
	close(fd);
	server_stop();
}

TEST(the_replies_to_a_batch_of_calls_share_a_write)
{
	struct weir_packer calls = {0};
	struct tcp_info info;
	socklen_t length = sizeof(info);
	int fd;

	for (int i = 1; i <= 100; i++)
		assert_ok(weir_pack(&calls, "[iis[ii]]", 0, i, "add", 1, 1));
	start();
	fd = raw_connect();
	raw_send(fd, calls.bytes);
	raw_skip(fd, 100 * (sizeof("\x94\x01\x01\xc0\x02") - 1));
	assert_ok(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length));
	ck_assert_uint_eq(info.tcpi_data_segs_in, 1);
	close(fd);
	server_stop();
}

TEST(bad_input_closes_that_connection_and_no_other)
{
	char deep[80] = "\x94\x00\x01\xa4"
			"echo";
	const struct weir_bytes inputs[] = {
		LITERAL("GET / HTTP/1.1\r\n\r\n"),
		LITERAL("\xc1"),
		LITERAL("\xdd\xff\xff\xff\xff"),
		LITERAL("\x94\x00\x01\xa1m\xdd\xff\xff\xff\xff"),
		LITERAL("\x94\x00\x01\xa1m\x91\xc6\x01\x00\x00\x00"),
		LITERAL("\x94\x00\x01\xa1m\x91\xc1"),
		LITERAL("\x94\x03\x01\xa1m\x90"),
		LITERAL("\x93\x00\x01\xa1m"),
		LITERAL("\x94\x00\xff\xa1m\x90"),
		LITERAL("\x94\x00\xcf\0\0\0\x01\0\0\0\0\xa1m\x90"),
		LITERAL("\x94\x00\x01\x07\x90"),
		weir_bytes_of(deep, 8 + 64),
	};
	int bystander;

	memset(deep + 8, 0x91, 64);
	start();
	bystander = raw_connect();
	for (size_t i = 0; i < length_of(inputs); i++) {
		const int fd = raw_connect();

		raw_send(fd, inputs[i]);
		raw_assert_closed(fd);
		raw_assert_served(bystander);
	}
	ck_assert_uint_eq(server_stats().rejected, length_of(inputs));
	close(bystander);
	server_stop();
}

TEST(a_message_of_just_max_message_is_served_and_one_byte_more_is_not)
{
	char *bytes = test_calloc(1, 2000);
	int fd;

	server_start((struct weir_rpc_server_config){.max_message = 2000});
	fd = raw_connect();
	raw_send(fd, packed("[is[B]]", 2, "m", weir_bytes_of(bytes, 2000 - 8)));
	raw_assert_served(fd);
	raw_send(fd, packed("[is[B]]", 2, "m", weir_bytes_of(bytes, 2000 - 7)));
	raw_assert_closed(fd);
	server_stop();
	free(bytes);
}

TEST_EACH(a_client_that_never_reads_costs_bounded_memory_and_delays_nobody, 2)
{
	const struct weir_rpc_server_config config = {
		.io_threads = 1, .workers = 2, .max_unsent = MEBIBYTE, .max_unhandled = MEBIBYTE};
	static char zeros[60000];
	const struct weir_bytes payload = weir_bytes_of(zeros, sizeof(zeros));
	struct weir_packer call = {0};
	struct weir_rpc_client *other;
	size_t calls;
	int fd;

	assert_ok(weir_pack(&call, "[iis[B]]", 0, 1, variant ? "bytes" : "bytes_inline", payload));
	server_start(config);
	fd = raw_connect();
	calls = raw_flood(fd, call.bytes, 200 * MEBIBYTE) / call.bytes.size;
	ck_assert_uint_lt(calls * payload.size, 100 * MEBIBYTE);
	ck_assert_uint_le(server_stats().unsent, MEBIBYTE + 3 * call.bytes.size);
	ck_assert_uint_le(server_stats().pending, MEBIBYTE / payload.size + 1);
	other = client_in_mode(WEIR_RPC_MULTIPLEXED);
	assert_echoes(other, "echo", 1);
	assert_echoes(other, "echo_inline", 2);
	/* Nothing was lost meanwhile. */
	raw_skip(fd, calls * (payload.size + 7));
	close(fd);
	client_stop(other);
	server_stop();
	weir_packer_clear(&call);
}

static void ask_for_large_replies(int fd)
{
	for (int i = 0; i < 200; i++)
		raw_send(fd, packed("[iis[U]]", 0, 1, "fill", (uint64_t)MEBIBYTE / 4));
}

static void await_congestion(void)
{
	wait_until(server_stats().unsent >= MEBIBYTE);
	settle();
}

TEST(small_calls_for_large_replies_wait_while_their_client_is_not_reading)
{
	int fd;

	server_start((struct weir_rpc_server_config){.workers = 2, .max_unsent = MEBIBYTE});
	fd = raw_connect();
	ask_for_large_replies(fd);
	await_congestion();
	ck_assert_uint_le(server_stats().unsent, 2 * MEBIBYTE);
	ck_assert_uint_lt(service.runs, 100);
	close(fd);
	wait_until(server_stats().connections == 0);
	server_stop();
	ck_assert_uint_lt(service.runs, 100);
}

TEST(waiting_calls_are_dropped_once_a_write_fails_though_there_is_more_to_read)
{
	int fd;

	server_start((struct weir_rpc_server_config){.workers = 1, .max_unsent = MEBIBYTE});
	fd = raw_connect();
	gate_close(&service.gate);
	raw_send(fd, packed("[iis[i]]", 0, 1, "gated", 1));
	ask_for_large_replies(fd);
	wait_until(server_stats().pending == 201);
	gate_admit(&service.gate, 1);
	await_congestion();
	/* The notification waits behind the call, and then keeps the I/O thread from the end. */
	raw_send(fd, packed("[iis[ii]] [is[i]]", 0, 1, "add", 1, 1, 2, "gated_inline", 1));
	settle();
	close(fd);
	wait_until(service.gate.waiting == 1);
	settle();
	ck_assert_uint_lt(service.runs, 100);
	gate_open(&service.gate);
	server_stop();
}

TEST(a_peer_that_does_not_read_has_its_notifications_refused)
{
	char *bytes = test_calloc(1, 3000);
	int fd, error = 0;

	server_start((struct weir_rpc_server_config){.max_unsent = 65536});
	fd = raw_connect();
	raw_send(fd, packed("[iis[]]", 0, 1, "subscribe"));
	raw_receive(fd);
	for (int i = 0; !error && i < 100000; i++)
		error = weir_rpc_peer_notify(service.peer, "n",
					     packed("[B]", weir_bytes_of(bytes, 3000)));
	assert_fails(error, -EAGAIN, "retry");
	ck_assert_uint_le(server_stats().unsent, 65536 + 4096);
	close(fd);
	weir_rpc_peer_free(service.peer);
	server_stop();
	free(bytes);
}

TEST(clients_that_stall_in_mid_message_delay_nobody)
{
	int stalled[20], fd;

	server_start((struct weir_rpc_server_config){.io_threads = 1, .workers = 1});
	for (size_t i = 0; i < length_of(stalled); i++) {
		stalled[i] = raw_connect();
		raw_send(stalled[i], weir_bytes_of("\x94\x00\x01\xa4"
						   "echo\x91\xc6\x00\xf0\x00\x00.",
						   1 + i % 15));
	}
	fd = raw_connect();
	raw_assert_served(fd);
	settle();
	ck_assert_uint_eq(server_stats().connections, length_of(stalled) + 1);
	server_stop();
	for (size_t i = 0; i < length_of(stalled); i++)
		raw_assert_closed(stalled[i]);
	close(fd);
}

TEST(notifications_past_the_limit_wait_in_the_socket_and_none_is_lost)
{
	int fd;

	server_start((struct weir_rpc_server_config){.max_pending = 4});
	gate_close(&service.gate);
	fd = raw_connect();
	for (int i = 0; i < 500; i++)
		raw_send(fd, packed("[is[i]]", 2, "gated", i));
	close(fd);
	wait_until(service.gate.waiting == 4);
	settle();
	ck_assert_uint_eq(server_stats().pending, 4);
	gate_open(&service.gate);
	wait_until(service.runs == 500);
	server_stop();
}

TEST(a_client_that_half_closes_still_gets_its_replies)
{
	int fd;

	start();
	gate_close(&service.gate);
	fd = raw_connect();
	raw_send(fd, packed("[iis[i]] [iis[]]", 0, 1, "gated", 5, 0, 2, "defer"));
	assert_ok(shutdown(fd, SHUT_WR));
	wait_until(service.gate.waiting == 1);
	settle();
	gate_open(&service.gate);
	assert_same_bytes(raw_receive(fd), packed("[iini]", 1, 1, 5));
	assert_ok(weir_rpc_reply(await_deferred(0), NO_PARAMS));
	assert_same_bytes(raw_receive(fd), packed("[iinn]", 1, 2));
	raw_assert_closed(fd);
	server_stop();
}

/* settle() fails the test if any thread spins. */
static void assert_asleep(void)
{
	uint64_t switches;

	settle();
	switches = count_context_switches("weir-rpc");
	settle();
	ck_assert_uint_eq(count_context_switches("weir-rpc"), switches);
}

TEST(at_its_limit_of_connections_a_server_keeps_serving_and_does_not_spin)
{
	int fds[4];

	server_start((struct weir_rpc_server_config){.max_connections = 3, .io_threads = 2});
	for (int i = 0; i < 4; i++)
		fds[i] = raw_connect();
	for (int i = 0; i < 3; i++)
		raw_assert_served(fds[i]);
	assert_asleep();
	ck_assert_uint_eq(server_stats().accepted, 3);
	close(fds[1]);
	raw_assert_served(fds[3]);
	close(fds[0]);
	close(fds[2]);
	close(fds[3]);
	server_stop();
}

static void limit_descriptors(rlim_t most)
{
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = most ? most : limit.rlim_max;
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
}

TEST(out_of_descriptors_a_server_keeps_serving_and_does_not_spin)
{
	int served, waiting, next;

	start();
	served = raw_connect();
	raw_assert_served(served);
	settle();
	clock_freeze();
	next = dup(served);
	close(next);
	limit_descriptors((rlim_t)next + 1);
	waiting = raw_connect();
	/* Two rounds, so that the server has met the waiting client in the first at the latest. */
	raw_assert_served(served);
	raw_assert_served(served);
	limit_descriptors(0);
	assert_asleep();
	ck_assert_uint_eq(server_stats().accepted, 1);
	clock_thaw();
	raw_assert_served(waiting);
	close(served);
	close(waiting);
	server_stop();
}

/* A sanitizer has an allocator of its own, of which mallinfo2() knows nothing. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t heap_in_use(void)
{
	return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
						       : mallinfo2().uordblks;
}

TEST(an_idle_connection_costs_under_two_kibibytes_and_no_cpu)
{
	static int fds[400];
	size_t before = 0;

	start();
	for (size_t i = 0; i < length_of(fds); i++) {
		fds[i] = raw_connect();
		raw_assert_served(fds[i]);
		if (i == 0) {
			settle();
			before = heap_in_use();
		}
	}
	assert_asleep();
	ck_assert_uint_gt(heap_in_use(), before);
	ck_assert_uint_lt((heap_in_use() - before) / (length_of(fds) - 1), 2048);
	for (size_t i = 0; i < length_of(fds); i++)
		close(fds[i]);
	server_stop();
}
