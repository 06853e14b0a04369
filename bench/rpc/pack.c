/*
 * weir_pack() and weir_unpack() beside msgpack-c. Each operation encodes a value
 * into a new buffer, decodes it, and checks what came back.
 */
#include <msgpack.h>
#include <stdlib.h>
#include <weir/pack.h>

#include "bench.h"

enum shape {
	LIST, /* of `size` integers */
	MAP,  /* of KEYS strings to integers */
	BLOB, /* `payload` bytes, and then an integer */
	SHAPES
};

#define KEYS 8
static const char *const keys[KEYS] = {"id",	"parent", "size",  "created",
				       "flags", "owner",  "group", "version"};

/* Each returns the sum of the integers, which count from 1. */
struct codec {
	int64_t (*round_trip[SHAPES])(const struct bench_trial *trial);
};

static int64_t list_in_weir(const struct bench_trial *trial)
{
	struct weir_packer packer = {0};
	struct weir_bytes input;
	int64_t sum = 0, number;
	size_t count;

	bench_check(weir_pack(&packer, "a", trial->settings.size), "packing");
	for (size_t i = 1; i <= trial->settings.size; i++)
		bench_check(weir_pack(&packer, "I", (int64_t)i), "packing");
	input = packer.bytes;
	bench_check(weir_unpack(&input, "a", &count), "unpacking");
	for (; count; count--, sum += number)
		bench_check(weir_unpack(&input, "I", &number), "unpacking");
	weir_packer_clear(&packer);
	return sum;
}

#define MAP_FORMAT "{si si si si si si si si}"
#define PAIRS(value)                                                                               \
	keys[0], value(0), keys[1], value(1), keys[2], value(2), keys[3], value(3), keys[4],       \
		value(4), keys[5], value(5), keys[6], value(6), keys[7], value(7)
#define NUMBER(index) ((index) + 1)
#define PLACE(index) (&numbers[index])

static int64_t map_in_weir(const struct bench_trial *trial)
{
	struct weir_packer packer = {0};
	struct weir_bytes input;
	int numbers[KEYS];
	int64_t sum = 0;

	(void)trial;
	bench_check(weir_pack(&packer, MAP_FORMAT, PAIRS(NUMBER)), "packing");
	input = packer.bytes;
	bench_check(weir_unpack(&input, MAP_FORMAT, PAIRS(PLACE)), "unpacking");
	for (size_t i = 0; i < KEYS; i++)
		sum += numbers[i];
	weir_packer_clear(&packer);
	return sum;
}

static int64_t blob_in_weir(const struct bench_trial *trial)
{
	struct weir_bytes input, blob = weir_bytes_of(trial->state, trial->settings.payload);
	struct weir_packer packer = {0};
	int number;

	bench_check(weir_pack(&packer, "[Bi]", blob, 1), "packing");
	input = packer.bytes;
	bench_check(weir_unpack(&input, "[Bi]", &blob, &number), "unpacking");
	weir_packer_clear(&packer);
	return number;
}

struct peer {
	msgpack_sbuffer buffer;
	msgpack_packer packer;
	msgpack_unpacked tree;
};

static void begin(struct peer *peer)
{
	msgpack_sbuffer_init(&peer->buffer);
	msgpack_packer_init(&peer->packer, &peer->buffer, msgpack_sbuffer_write);
}

static const msgpack_object *expect(const msgpack_object *object, msgpack_object_type type)
{
	if (object->type != type)
		bench_die("msgpack-c decoded the wrong type");
	return object;
}

static const msgpack_object *decode(struct peer *peer, msgpack_object_type type)
{
	msgpack_unpacked tree;

	msgpack_unpacked_init(&tree);
	if (msgpack_unpack_next(&tree, peer->buffer.data, peer->buffer.size, NULL) !=
	    MSGPACK_UNPACK_SUCCESS)
		bench_die("msgpack-c could not decode");
	peer->tree = tree;
	return expect(&peer->tree.data, type);
}

static int64_t number_in(const msgpack_object *object)
{
	return expect(object, MSGPACK_OBJECT_POSITIVE_INTEGER)->via.i64;
}

static int64_t end(struct peer *peer, int64_t sum)
{
	msgpack_unpacked_destroy(&peer->tree);
	msgpack_sbuffer_destroy(&peer->buffer);
	return sum;
}

static int64_t list_in_peer(const struct bench_trial *trial)
{
	const msgpack_object_array *list;
	struct peer peer;
	int64_t sum = 0;

	begin(&peer);
	msgpack_pack_array(&peer.packer, trial->settings.size);
	for (size_t i = 1; i <= trial->settings.size; i++)
		msgpack_pack_int64(&peer.packer, (int64_t)i);
	list = &decode(&peer, MSGPACK_OBJECT_ARRAY)->via.array;
	for (size_t i = 0; i < list->size; i++)
		sum += number_in(&list->ptr[i]);
	return end(&peer, sum);
}

static int64_t look_up(const msgpack_object_map *map, const char *key)
{
	const size_t length = strlen(key);

	for (size_t i = 0; i < map->size; i++) {
		const msgpack_object_str *found =
			&expect(&map->ptr[i].key, MSGPACK_OBJECT_STR)->via.str;

		if (found->size == length && memcmp(found->ptr, key, length) == 0)
			return number_in(&map->ptr[i].val);
	}
	bench_die("msgpack-c lost the key %s", key);
}

static int64_t map_in_peer(const struct bench_trial *trial)
{
	const msgpack_object_map *map;
	struct peer peer;
	int64_t sum = 0;

	(void)trial;
	begin(&peer);
	msgpack_pack_map(&peer.packer, KEYS);
	for (int i = 0; i < KEYS; i++) {
		msgpack_pack_str_with_body(&peer.packer, keys[i], strlen(keys[i]));
		msgpack_pack_int(&peer.packer, NUMBER(i));
	}
	map = &decode(&peer, MSGPACK_OBJECT_MAP)->via.map;
	for (size_t i = 0; i < KEYS; i++)
		sum += look_up(map, keys[i]);
	return end(&peer, sum);
}

static int64_t blob_in_peer(const struct bench_trial *trial)
{
	struct peer peer;

	begin(&peer);
	msgpack_pack_array(&peer.packer, 2);
	msgpack_pack_bin_with_body(&peer.packer, trial->state, trial->settings.payload);
	msgpack_pack_int(&peer.packer, 1);
	return end(&peer, number_in(&decode(&peer, MSGPACK_OBJECT_ARRAY)->via.array.ptr[1]));
}

static void repeat(struct bench_thread *thread)
{
	const struct bench_trial *trial = thread->trial;
	const struct codec *codec = trial->contender->detail;
	const enum shape shape = *(const enum shape *)trial->workload->detail;
	const int64_t count = shape == LIST  ? (int64_t)trial->settings.size
			      : shape == MAP ? KEYS
					     : 1;

	do {
		if (codec->round_trip[shape](trial) != count * (count + 1) / 2)
			bench_die("%s decoded the wrong numbers", trial->contender->name);
		thread->operations++;
	} while (bench_running(thread));
}

static void run(struct bench_trial *trial, struct bench_round *round)
{
	trial->state = bench_allocate(1, trial->settings.payload + 1);
	bench_run_threads(trial, 1, BENCH_UNPINNED, repeat, round);
	free(trial->state);
}

#define PACK(text, its_shape)                                                                      \
	.name = "rpc-pack/" text, .family = "rpc-pack", .unit = "values", .peer = "msgpack-c",     \
	.detail = &(const enum shape)                                                              \
	{                                                                                          \
		its_shape                                                                          \
	}

static const struct bench_workload workloads[] = {
	{PACK("list", LIST), .summary = "pack and unpack a list of integers",
	 .defaults = {.size = 1000}},
	{PACK("map", MAP), .summary = "pack a map of eight keys, and find each again"},
	{PACK("blob", BLOB), .summary = "pack and unpack binary, with an integer after it",
	 .defaults = {.payload = 500000}},
};

static const struct codec weir = {{list_in_weir, map_in_weir, blob_in_weir}};
static const struct codec msgpack_c = {{list_in_peer, map_in_peer, blob_in_peer}};

static const struct bench_contender contenders[] = {
	{.name = "weir", .family = "rpc-pack", .run = run, .detail = &weir},
	{.name = "msgpack-c", .family = "rpc-pack", .run = run, .detail = &msgpack_c},
};

BENCH_REGISTER(workloads, workloads);
BENCH_REGISTER(contenders, contenders);
