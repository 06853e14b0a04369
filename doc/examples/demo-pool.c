/*
 * Threads compress a file in small blocks, first making a zlib stream for each
 * block, then sharing a pool of streams that is being resized while its streams
 * expire. Every block is inflated again and compared with the original.
 */
#define ZLIB_CONST
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <weir/pool.h>
#include <zlib.h>

#include "demo-input.h"
#include "demo.h"

#define THREADS 4
#define ROUNDS 3
/* As small as a log record or a cached value, where setting up a stream costs most. */
#define BLOCK 512
/* A short file is compressed over and over, so that there is something to time. */
#define LEAST_BLOCKS 8192

struct packed_block {
	size_t length;
	unsigned char bytes[BLOCK + BLOCK / 4]; /* more than deflate can grow it to */
};

struct job {
	struct input input;
	struct weir_pool *pool; /* NULL for a new stream each time */
	struct packed_block *packed;
	size_t blocks;
	atomic_size_t next;
};

/* Of one way of working. Much of a new stream's cost is in faulting its memory in. */
struct costs {
	double milliseconds[ROUNDS];
	long page_faults;
};

/* All that the pool needs to know about a stream. */

static int open_stream(void *context, void **object)
{
	z_stream *stream = calloc(1, sizeof(*stream));

	(void)context;
	if (!stream || deflateInit(stream, Z_BEST_SPEED) != Z_OK) {
		free(stream);
		return weir_fail(-ENOMEM, "no memory for a zlib stream");
	}
	*object = stream;
	return 0;
}

static void close_stream(void *context, void *stream)
{
	(void)context;
	deflateEnd(stream);
	free(stream);
}

static int reset_stream(void *context, void *stream)
{
	(void)context;
	return deflateReset(stream) == Z_OK ? 0 : WEIR_EBROKEN;
}

static struct weir_pool *create_pool(void)
{
	const struct weir_pool_config config = {
		.name = "deflate",
		.size = THREADS,
		.allocate = open_stream,
		.deallocate = close_stream,
		.reset = reset_stream,
		.max_age = weir_ms(100),
		.max_claims = 2000,
	};
	struct weir_pool *pool;

	check(weir_pool_create(&pool, &config));
	return pool;
}

/* The work. */

static struct input block_of(const struct job *job, size_t block)
{
	const size_t in_file = (job->input.length + BLOCK - 1) / BLOCK;
	const size_t start = block % in_file * BLOCK, left = job->input.length - start;

	return (struct input){job->input.bytes + start, left < BLOCK ? left : BLOCK};
}

static void pack(struct job *job, size_t block, z_stream *stream)
{
	const struct input plain = block_of(job, block);
	struct packed_block *packed = &job->packed[block];

	stream->next_in = plain.bytes;
	stream->avail_in = (unsigned)plain.length;
	stream->next_out = packed->bytes;
	stream->avail_out = sizeof(packed->bytes);
	if (deflate(stream, Z_FINISH) != Z_STREAM_END)
		errx(EXIT_FAILURE, "cannot compress block %zu", block);
	packed->length = stream->total_out;
}

static void pack_with_new_stream(struct job *job, size_t block)
{
	void *stream = NULL;

	if (open_stream(NULL, &stream) != 0 || !stream)
		errx(EXIT_FAILURE, "%s", weir_error_message());
	pack(job, block, stream);
	close_stream(NULL, stream);
}

/* Now and then a thread resizes the pool or expires it, under the others' feet. */
static void pack_with_pool(struct job *job, size_t block)
{
	struct weir_lease lease;

	if (block % 1024 == 0)
		check(weir_pool_set_target_size(job->pool, block % 2048 ? THREADS : 2 * THREADS));
	if (block % 8192 == 4096)
		check(weir_pool_expire_all(job->pool));

	check(weir_claim(job->pool, weir_seconds(30), &lease));
	pack(job, block, lease.object);
	check(weir_release(&lease));
}

static void *work(void *argument)
{
	struct job *job = argument;

	for (size_t block; (block = atomic_fetch_add(&job->next, 1)) < job->blocks;)
		(job->pool ? pack_with_pool : pack_with_new_stream)(job, block);
	return NULL;
}

/* Timing and checking. */

static void verify(const struct job *job)
{
	for (size_t block = 0; block < job->blocks; block++) {
		const struct packed_block *packed = &job->packed[block];
		const struct input plain = block_of(job, block);
		unsigned char unpacked[BLOCK];
		uLongf length = sizeof(unpacked);

		if (uncompress(unpacked, &length, packed->bytes, packed->length) != Z_OK ||
		    length != plain.length || memcmp(unpacked, plain.bytes, length) != 0)
			errx(EXIT_FAILURE, "block %zu did not survive compression", block);
	}
}

static long page_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt;
}

static void time_round(struct job *job, struct weir_pool *pool, struct costs *costs, size_t round)
{
	pthread_t threads[THREADS];
	double start;

	memset(job->packed, 0, job->blocks * sizeof(*job->packed));
	job->pool = pool;
	job->next = 0;
	costs->page_faults -= page_faults();
	start = milliseconds();
	for (size_t i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, work, job) != 0)
			errx(EXIT_FAILURE, "cannot start a thread");
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	costs->milliseconds[round] = milliseconds() - start;
	costs->page_faults += page_faults();
	verify(job);
}

static int compare(const void *one, const void *other)
{
	const double left = *(const double *)one, right = *(const double *)other;

	return (left > right) - (left < right);
}

/* Returns the median round's time. */
static double print_costs(const char *way, struct costs *costs, uintmax_t streams)
{
	qsort(costs->milliseconds, ROUNDS, sizeof(double), compare);
	printf("  %-24s %7.1f ms a round; in all, %ju streams made and %ld page faults\n", way,
	       costs->milliseconds[ROUNDS / 2], streams, costs->page_faults);
	return costs->milliseconds[ROUNDS / 2];
}

static void report(const struct job *job, struct costs *unpooled, struct costs *pooled)
{
	struct weir_pool_stats stats;
	size_t plain = 0, packed = 0;
	double before, saved;

	check(weir_pool_get_stats(job->pool, &stats));
	for (size_t block = 0; block < job->blocks; block++) {
		plain += block_of(job, block).length;
		packed += job->packed[block].length;
	}
	before = print_costs("a stream for each block:", unpooled, job->blocks * ROUNDS);
	saved = 1 - print_costs("a pool of streams:", pooled, stats.allocations) / before;
	printf("Pooling %s %.0f%% of the time, in the median round.\n",
	       saved < 0 ? "added" : "saved", (saved < 0 ? -saved : saved) * 100);
	printf("The pool served %ju claims, and retired streams for these reasons:\n",
	       (uintmax_t)stats.claims);
	for (enum weir_reason reason = 0; reason < WEIR_REASON_LIMIT; reason++)
		if (stats.retirements[reason])
			printf("  %-10s %ju\n", weir_reason_name(reason),
			       (uintmax_t)stats.retirements[reason]);
	printf("Verified: every block inflates to the original, from %.0f%% of its size.\n",
	       (double)packed / (double)plain * 100);
}

int main(int count, char **arguments)
{
	struct job job = {.input = input_from_arguments(count, arguments)};
	struct costs unpooled = {0}, pooled = {0};
	struct weir_pool *pool = create_pool();

	job.blocks = (job.input.length + BLOCK - 1) / BLOCK;
	if (job.blocks < LEAST_BLOCKS)
		job.blocks = LEAST_BLOCKS;
	job.packed = calloc(job.blocks, sizeof(*job.packed));
	if (!job.packed)
		err(EXIT_FAILURE, "cannot hold the compressed blocks");
	printf("%d threads compress %s (%zu bytes) as %zu blocks of up to %d bytes, in %d "
	       "rounds.\n",
	       THREADS, count > 1 ? arguments[1] : "a made-up log", job.input.length, job.blocks,
	       BLOCK, ROUNDS);
	fflush(stdout);

	for (size_t round = 0; round < ROUNDS; round++) {
		time_round(&job, NULL, &unpooled, round);
		time_round(&job, pool, &pooled, round);
	}
	report(&job, &unpooled, &pooled);

	check(weir_pool_destroy(pool, weir_seconds(30)));
	free(job.packed);
	free(job.input.bytes);
	return EXIT_SUCCESS;
}
