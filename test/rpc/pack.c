/* weir_pack() and weir_unpack(), against the bytes that the MessagePack specification gives. */
#include <limits.h>
#include <math.h>

#include "rpc/fixture.h"

TEST(each_letter_packs_to_the_bytes_of_the_specification)
{
	assert_same_bytes(packed("n b b", true, false), LITERAL("\xc0\xc3\xc2"));
	assert_same_bytes(packed("[i, [], s]", 1, "hi"), LITERAL("\x93\x01\x90\xa2hi"));
	assert_same_bytes(packed("{s:f}", "k", 1.5), LITERAL("\x81\xa1k\xca\x3f\xc0\x00\x00"));
	assert_same_bytes(packed("f", 0.1), LITERAL("\xcb\x3f\xb9\x99\x99\x99\x99\x99\x9a"));
	assert_same_bytes(packed("BS", LITERAL("\0"), LITERAL("z")), LITERAL("\xc4\x01\x00\xa1z"));
	assert_same_bytes(packed("e", -1, LITERAL("wxyz")), LITERAL("\xd6\xffwxyz"));
	assert_same_bytes(packed("amo", (size_t)16, (size_t)1, LITERAL("\x91\xc0")),
			  LITERAL("\xdc\x00\x10\x81\x91\xc0"));
	assert_same_bytes(packed("U", UINT64_MAX), LITERAL("\xcf\xff\xff\xff\xff\xff\xff\xff\xff"));
}

TEST(negative_integers_take_the_narrowest_width_that_holds_them)
{
	assert_same_bytes(packed("iii", -1, -32, -33), LITERAL("\xff\xe0\xd0\xdf"));
	assert_same_bytes(packed("ii", -128, -129), LITERAL("\xd0\x80\xd1\xff\x7f"));
	assert_same_bytes(packed("ii", -32768, -32769),
			  LITERAL("\xd1\x80\x00\xd2\xff\xff\x7f\xff"));
	assert_same_bytes(packed("I", -INT64_C(0x100000001)),
			  LITERAL("\xd3\xff\xff\xff\xfe\xff\xff\xff\xff"));
}

static void assert_round_trip(int64_t number)
{
	struct weir_bytes bytes = packed("I", number);
	int64_t back;

	assert_ok(weir_unpack(&bytes, "I", &back));
	if (back != number || bytes.size)
		ck_abort_msg("%lld came back as %lld", (long long)number, (long long)back);
}

TEST(every_integer_comes_back_as_it_went)
{
	struct random random = random_start(0);

	for (int shift = 0; shift < 63; shift++)
		for (int64_t offset = -2; offset <= 2; offset++) {
			assert_round_trip((INT64_C(1) << shift) + offset);
			assert_round_trip(-(INT64_C(1) << shift) + offset);
		}
	assert_round_trip(INT64_MIN);
	assert_round_trip(INT64_MAX);
	for (int i = 0; i < 20000; i++)
		assert_round_trip((int64_t)random_next(&random) >> random_below(&random, 64));
}

TEST(floats_come_back_exactly_and_an_integer_serves_as_one)
{
	struct weir_bytes bytes =
		packed("fffffi", 0.1, -2.5, 1e300, (double)INFINITY, (double)NAN, -7);
	double got[6];

	assert_ok(weir_unpack(&bytes, "ffffff", got, got + 1, got + 2, got + 3, got + 4, got + 5));
	ck_assert(got[0] == 0.1 && got[1] == -2.5 && got[2] == 1e300 && isinf(got[3]));
	ck_assert(isnan(got[4]) && got[5] == -7);
}

TEST(unpacking_points_into_the_input_and_moves_past_what_it_read)
{
	struct weir_bytes bytes = LITERAL("\x92\xa2hi\xc7\x01\xfez\xc3"), text, data;
	const char *start = bytes.data;
	bool truth = false;
	int type;

	assert_ok(weir_unpack(&bytes, "[Be]", &text, &type, &data));
	ck_assert_ptr_eq(text.data, start + 2);
	ck_assert_int_eq(type, -2);
	assert_same_bytes(data, LITERAL("z"));
	assert_ok(weir_unpack(&bytes, "b", &truth));
	ck_assert(truth && bytes.size == 0);
}

TEST(a_map_gives_its_keys_in_any_order_and_among_others)
{
	struct weir_bytes bytes = packed("{s:[ii], s:{s:s}, s:i} i", "other", 1, 2, "inner", "name",
					 "weir", "size", 3, 9);
	struct weir_bytes again = bytes;
	char name[8];
	int size, after;

	assert_ok(weir_unpack(&bytes, "{s:i, s:{s:s}} i", "size", &size, "inner", "name", name,
			      sizeof(name), &after));
	ck_assert(size == 3 && after == 9);
	ck_assert_str_eq(name, "weir");
	assert_fails(weir_unpack(&again, "{s:i}", "siz", &size), -EBADMSG, "no key \"siz\"");
}

TEST(a_map_is_read_to_its_end_whichever_of_its_keys_are_asked_for_in_whatever_order)
{
	static const char *const keys[] = {"0", "1", "2", "3"};
	const struct weir_bytes map =
		packed("m si [i]n si si si i", (size_t)5, "0", 0, 7, "1", 1, "2", 2, "3", 3, 9);

	for (int order = 0; order < 4 * 4 * 4; order++) {
		const int wanted[] = {order % 4, order / 4 % 4, order / 16};
		struct weir_bytes bytes = map, cut = weir_bytes_of(map.data, map.size - 2);
		int got[3], after;

		assert_ok(weir_unpack(&bytes, "{s:i, s:i, s:i} i", keys[wanted[0]], &got[0],
				      keys[wanted[1]], &got[1], keys[wanted[2]], &got[2], &after));
		assert_that(memcmp(got, wanted, sizeof(got)) == 0 && after == 9 && !bytes.size);
		assert_fails(weir_unpack(&cut, "{s:i}", keys[wanted[0]], NULL), -EBADMSG, "end");
	}
}

TEST(of_a_key_that_is_there_twice_the_first_is_found_whatever_was_asked_for_before)
{
	static const char *const keys[] = {"", "a", "b", "a key of some length"};

	/* Every map of four pairs with these keys, and every three look-ups in it. */
	for (int choice = 0; choice < 1 << 2 * 7; choice++) {
		struct weir_packer map = {0};
		int first[4] = {-1, -1, -1, -1}, wanted[3], got[3], after, error;
		bool has_all = true;
		struct weir_bytes bytes;

		assert_ok(weir_pack(&map, "m", (size_t)4));
		for (int i = 0; i < 4; i++) {
			const int key = choice >> 2 * i & 3;

			assert_ok(weir_pack(&map, "si", keys[key], i));
			if (first[key] < 0)
				first[key] = i;
		}
		assert_ok(weir_pack(&map, "i", 9));
		for (int i = 0; i < 3; i++) {
			wanted[i] = choice >> 2 * (4 + i) & 3;
			has_all &= first[wanted[i]] >= 0;
		}
		bytes = map.bytes;
		error = weir_unpack(&bytes, "{s:i, s:i, s:i} i", keys[wanted[0]], &got[0],
				    keys[wanted[1]], &got[1], keys[wanted[2]], &got[2], &after);
		assert_that(has_all ? !error && after == 9 : error == -EBADMSG);
		for (int i = 0; has_all && i < 3; i++)
			assert_that(got[i] == first[wanted[i]]);
		weir_packer_clear(&map);
	}
}

TEST(a_list_of_any_length_is_packed_and_read_in_steps)
{
	struct weir_packer packer = {0};
	struct weir_bytes bytes;
	size_t count;
	int number;

	assert_ok(weir_pack(&packer, "a", (size_t)10000));
	for (int i = 0; i < 10000; i++)
		assert_ok(weir_pack(&packer, "i", i));
	bytes = packer.bytes;
	assert_ok(weir_unpack(&bytes, "a", &count));
	for (size_t i = 0; i < count; i++)
		assert_that(weir_unpack(&bytes, "i", &number) == 0 && (size_t)number == i);
	ck_assert(count == 10000 && bytes.size == 0);
	weir_packer_clear(&packer);
	ck_assert_uint_eq(packer.bytes.size, 0);
}

TEST(input_that_does_not_match_is_named_and_not_consumed)
{
	struct weir_bytes bytes = packed("[isU]", -1, "text", UINT64_MAX);
	struct weir_bytes boast = LITERAL("\xdd\xff\xff\xff\xff"), cut = LITERAL("\xa5xy");
	struct weir_bytes with_nul = LITERAL("\xa2x\0"), nothing = {0};
	const size_t size = bytes.size;
	char small[4];

	assert_fails(weir_unpack(&bytes, "[ii]", NULL, NULL), -EBADMSG,
		     "array of 2, found one of 3");
	assert_fails(weir_unpack(&bytes, "[iio]", NULL, NULL, NULL), -EBADMSG,
		     "character 3: expected an integer, found a string");
	assert_fails(weir_unpack(&bytes, "[Uoo]", NULL, NULL, NULL), -ERANGE, "-1 is below 0");
	assert_fails(weir_unpack(&bytes, "[ooI]", NULL, NULL, NULL), -ERANGE, "is above");
	assert_fails(weir_unpack(&bytes, "[oso]", NULL, small, sizeof(small), NULL), -ERANGE,
		     "do not fit in 4");
	ck_assert_uint_eq(bytes.size, size);
	assert_fails(weir_unpack(&boast, "a", NULL), -EBADMSG, "announces more");
	assert_fails(weir_unpack(&cut, "S", NULL), -EBADMSG, "announces more");
	assert_fails(weir_unpack(&with_nul, "s", small, sizeof(small)), -EBADMSG, "NUL");
	assert_fails(weir_unpack(&nothing, "n"), -EBADMSG, "has ended");
}

TEST(a_bad_format_or_argument_is_refused_and_packs_nothing)
{
	static const char *const formats[] = {"x",    "[",   "]",  "[}", "{s}",
					      "{ii}", "[a]", "%d", NULL};
	struct weir_packer packer = {0};

	assert_ok(weir_pack(&packer, "n"));
	for (size_t i = 0; i < length_of(formats); i++) {
		struct weir_bytes bytes = packer.bytes;

		assert_fails(weir_pack(&packer, formats[i]), -EINVAL, "format");
		assert_fails(weir_unpack(&bytes, formats[i]), -EINVAL, "format");
	}
	assert_fails(weir_pack(&packer, "[is]", 1, NULL), -EINVAL, "NULL string");
	assert_fails(weir_pack(&packer, "o", LITERAL("\x92\x01")), -EINVAL, "middle of an object");
	assert_fails(weir_pack(&packer, "e", 128, LITERAL("x")), -EINVAL, "not 128");
	assert_same_bytes(packer.bytes, LITERAL("\xc0"));
}

TEST(a_packer_may_pack_its_own_bytes_though_it_has_to_grow)
{
	char *bytes = random_bytes(5000);
	const struct weir_bytes original = weir_bytes_of(bytes, 5000);
	struct weir_packer packer = {0};
	struct weir_bytes all, copy;

	assert_ok(weir_pack(&packer, "B", original));
	assert_ok(weir_pack(&packer, "ooo", packer.bytes, packer.bytes, packer.bytes));
	all = packer.bytes;
	for (int i = 0; i < 4; i++) {
		assert_ok(weir_unpack(&all, "B", &copy));
		assert_same_bytes(copy, original);
	}
	weir_packer_clear(&packer);
	free(bytes);
}
