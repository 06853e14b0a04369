/* Structs that grow between releases. */
#include "base/sized.h"
#include "support/test.h"

TEST(fields_that_an_older_caller_lacks_become_zero)
{
	const int theirs[1] = {7};
	int ours[2] = {1, 1};

	assert_ok(weir__sized_import(ours, sizeof(ours), theirs, sizeof(theirs), "the config"));
	ck_assert(ours[0] == 7 && ours[1] == 0);
}

TEST(a_newer_caller_is_refused_only_if_it_sets_a_new_field)
{
	int theirs[3] = {7, 8, 0}, ours[2];

	assert_ok(weir__sized_import(ours, sizeof(ours), theirs, sizeof(theirs), "the config"));
	ck_assert(ours[0] == 7 && ours[1] == 8);
	theirs[2] = 1 << 24;
	assert_fails(weir__sized_import(ours, sizeof(ours), theirs, sizeof(theirs), "the config"),
		     -EINVAL, "the config");
}

TEST(an_absurd_size_is_refused_before_anything_is_read)
{
	const int theirs[1] = {7};
	int ours[2];

	assert_fails(weir__sized_import(ours, sizeof(ours), theirs, 3, "it"), -EINVAL, "3 bytes");
	assert_fails(weir__sized_import(ours, sizeof(ours), theirs, 1 << 20, "it"), -EINVAL,
		     "size");
}

TEST(an_export_fills_exactly_the_callers_struct)
{
	const int ours[2] = {7, 8};
	int theirs[3] = {1, 1, 1};

	weir__sized_export(theirs, sizeof(int), ours, sizeof(ours));
	ck_assert(theirs[0] == 7 && theirs[1] == 1);
	weir__sized_export(theirs, sizeof(theirs), ours, sizeof(ours));
	ck_assert(theirs[1] == 8 && theirs[2] == 0);
}
