/* Addresses and configs: what is understood, and what is refused at creation. */
#include "net/address.h"

#include <stdio.h>

#include "fixture.h"

TEST(addresses_as_people_type_them_mean_the_clean_form)
{
	static const char *const forms[][2] = {
		{"db:5432", "db:5432"},
		{"TCP://db:5432/", "db:5432"},
		{" Tls://db.test:443/\r\n", "tls://db.test:443"},
		{"a:1 , b:2,\n\t[::1]:3,", "a:1 b:2 [::1]:3"},
		{"tls://[fe80::1%lo]:65535", "tls://[fe80::1%lo]:65535"},
		{"unix:///run/a b.sock\n", "unix:/run/a b.sock"},
		{"UNIX:/run/a@b/", "unix:/run/a@b"},
		{"unix:here.sock,unix:@abstract", "unix:here.sock unix:@abstract"},
	};

	for (size_t i = 0; i < length_of(forms); i++) {
		struct weir_address_list *list;
		char clean[2048];
		int length = 0;

		assert_ok(weir__address_parse_list(&list, forms[i][0], WEIR_TO_CONNECT));
		for (size_t j = 0; j < list->count; j++)
			length += snprintf(clean + length, sizeof(clean) - (size_t)length, " %s",
					   weir__address_text(&list->items[j]).text);
		ck_assert_str_eq(clean + 1, forms[i][1]);
		free(list);
	}
}

static void expect_refusal(int code, const char *words)
{
	assert_fails(weir_net_pool_create(&pool, &net, &config), code, words);
	ck_assert_ptr_null(pool);
}

TEST(a_bad_address_is_refused_at_creation_with_the_cause)
{
	static const char *const cases[][2] = {
		{"db", "\"db\": the port is missing"},
		{"db:", "port is missing"},
		{"[::1]", "port is missing"},
		{"db:0", "1 to 65535"},
		{"db:65536", "1 to 65535"},
		{"db:18446744073709551696", "1 to 65535"},
		{"db:-1", "not a number"},
		{"db:80/path", "a path follows"},
		{"::1:80", "needs brackets"},
		{"[db]:80", "not an IPv6"},
		{"[::1:80", "closing bracket"},
		{"a:1,http://db:80", "\"http://db:80\": the scheme is unknown"},
		{":80", "host is missing"},
		{"7000", "\"7000\": the host is missing"},
		{"tls://7000", "host is missing"},
		{"10.0.0.1", "port is missing"},
		{"d b:80", "only ASCII letters"},
		{"127.1:80", "not a valid IPv4"},
		{"tcp://me:secret@db:80", "\"...@db:80\": it holds a login"},
		{"/run/db.sock", "unix:PATH"},
		{"unix:", "path is missing"},
		{" , ", "empty"},
	};

	for (size_t i = 0; i < length_of(cases); i++) {
		net.address = cases[i][0];
		expect_refusal(-EINVAL, cases[i][1]);
	}
}

TEST(an_address_past_a_limit_is_refused)
{
	static char text[WEIR_MAX_ADDRESS_LIST + 2];

	set_address("unix:%0108d", 0);
	expect_refusal(-EINVAL, "107 bytes");
	set_address("a%0254d:1", 0);
	expect_refusal(-EINVAL, "254 bytes");
	for (size_t i = 0; i <= WEIR_MAX_ADDRESSES; i++)
		snprintf(text + 4 * i, 5, "a:1,");
	net.address = text;
	expect_refusal(-EINVAL, "more than 64");
	memset(text, ' ', sizeof(text) - 1);
	expect_refusal(-EINVAL, "longer than 20000");
}

TEST(a_bad_config_is_refused_and_keeps_its_context)
{
	config.context = test_calloc(1, 1);
	config.free_context = free;
	expect_refusal(-EINVAL, "exactly one of address and choose_address");
	net.address = "db.test:1";
	net.local_address = "db.test";
	expect_refusal(-EINVAL, "bad local_address");
	net.local_address = NULL;
	config.object_size = 8;
	expect_refusal(-EINVAL, "makes its own objects");
	config.object_size = config.size = 0;
	expect_refusal(-EINVAL, "size");
	assert_fails(weir_net_pool_create(&pool, NULL, &config), -EINVAL, "net is NULL");
	free(config.context);
}

TEST(a_bad_certificate_file_is_refused_at_creation_by_name)
{
	authority = certificate_make(NULL, NULL);
	identity = certificate_make(&authority, "DNS:db.test");
	net.address = "tls://db.test:1";
	net.ca_file = "/nonexistent/ca.pem";
	expect_refusal(-ENOENT, "ca_file \"/nonexistent/ca.pem\": No such file");
	net.ca_file = "/dev/null";
	expect_refusal(-EINVAL, "ca_file \"/dev/null\"");
	net.ca_file = authority.path;
	net.key_file = authority.path;
	expect_refusal(-EINVAL, "without cert_file");
	net.cert_file = identity.path;
	expect_refusal(-EINVAL, "mismatch");
	net.cert_file = "/dev/null";
	expect_refusal(-EINVAL, "cert_file \"/dev/null\"");
	certificate_free(&identity);
	certificate_free(&authority);
}

TEST(a_socket_in_the_file_system_is_reached_by_its_url)
{
	char folder[] = "/tmp/weir-XXXXXX", path[64];

	snprintf(path, sizeof(path), "%s/s", mkdtemp(folder));
	server.path = path;
	start_server(SERVER_UNIX);
	set_address("unix://%s\n", path);
	create_pool();
	claim_and_echo();
	finish();
	ck_assert_int_eq(rmdir(folder), 0);
}
