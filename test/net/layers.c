/* Layers of the user's own. */
#include <weir/transport.h>

#include "fixture.h"

static atomic_size_t bytes_beneath, goodbyes, layers_freed;

/* Passes one byte at a time, so that every TLS record is split at every place. */
static ssize_t read_one(void *context, struct weir_transport *below, void *data, size_t capacity)
{
	const ssize_t size = weir_transport_read(below, data, capacity ? 1 : 0);

	(void)context;
	bytes_beneath += size > 0;
	return size;
}

static ssize_t write_shouting(void *context, struct weir_transport *below,
			      const struct iovec *parts, size_t count)
{
	char letter = *(const char *)parts->iov_base;

	(void)context;
	(void)count;
	if (letter >= 'a' && letter <= 'z')
		letter -= 'a' - 'A';
	return weir_transport_write(below, &(struct iovec){&letter, 1}, 1);
}

static void count_goodbye(void *context, struct weir_transport *below)
{
	(void)context;
	(void)below;
	goodbyes++;
}

static void count_free(void *context)
{
	(void)context;
	layers_freed++;
}

static int push_beneath(void *context, struct weir_conn *conn)
{
	(void)context;
	return weir_conn_push_layer(
		conn, &(struct weir_layer){.read = read_one, .free_context = count_free});
}

static int push_above(void *context, struct weir_conn *conn)
{
	const struct weir_layer layer = {
		.write = write_shouting, .goodbye = count_goodbye, .free_context = count_free};

	(void)context;
	return weir_conn_push_layer(conn, &layer);
}

TEST_EACH(layers_stack_beneath_and_above_tls, SERVER_KINDS)
{
	struct weir_lease lease;

	net.before_tls = push_beneath;
	net.on_connect = push_above;
	start(variant);
	say(claim(&lease), "quiet\n");
	expect_line(lease.object, "QUIET");
	ck_assert(variant == SERVER_TLS ? bytes_beneath > 500 : bytes_beneath == 6);
	weir_conn_done(lease.object);
	assert_ok(weir_release(&lease));
	finish();
	ck_assert_uint_eq(goodbyes, 1);
	ck_assert_uint_eq(layers_freed, 2);
}
