/* Our client against a server that is not ours: Neovim's. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rpc/fixture.h"

static pid_t neovim;
static struct weir_rpc_client *client;
static atomic_int heard;

static int hear(void *context, struct weir_rpc_request *request, struct weir_bytes params)
{
	int number;

	(void)context;
	assert_ok(weir_unpack(&params, "[i]", &number));
	heard = number;
	return weir_rpc_reply_pack(request, "i", 2 * number);
}

static void start(int mode)
{
	static const struct weir_rpc_method method = {"hear", hear, 0};
	char address[64];
	FILE *output;
	int ends[2];

	assert_ok(pipe(ends));
	neovim = fork();
	ck_assert_int_ge(neovim, 0);
	if (!neovim) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(ends[1], STDOUT_FILENO);
		execlp("env", "env", "NVIM_LOG_FILE=/dev/null", "nvim", "--headless", "--clean",
		       "-n", "--listen", "127.0.0.1:0", "-c",
		       "lua io.stdout:write(vim.v.servername, '\\n'); io.stdout:flush()", NULL);
		_exit(1);
	}
	close(ends[1]);
	output = fdopen(ends[0], "r");
	ck_assert_msg(fgets(address, sizeof(address), output), "nvim did not start");
	fclose(output);
	client = client_start(address, (struct weir_rpc_client_config){.mode = mode_of(mode),
								       .methods = &method,
								       .method_count = 1});
}

static void stop(void)
{
	client_stop(client);
	kill(neovim, SIGKILL);
	waitpid(neovim, NULL, 0);
}

static void assert_lua_gives(const char *code, struct weir_bytes expected)
{
	struct weir_rpc_result result;

	assert_ok(
		weir_rpc_call(client, "nvim_exec_lua", packed("[s[]]", code), HANG_GUARD, &result));
	assert_same_bytes(result.value, expected);
	weir_rpc_result_free(&result);
}

TEST_EACH(neovim_understands_our_values_and_we_its, MODES)
{
	struct weir_rpc_result result;
	struct weir_bytes value;
	int64_t numbers[3];
	char text[16];
	double half;
	int type;

	start(variant);
	assert_ok(weir_rpc_call(client, "nvim_call_function",
				packed("[s[{s:[III], s:s, s:f}]]", "deepcopy", "n", INT64_C(-129),
				       INT64_C(-32769), -INT64_C(0x100000001), "t", "h\xc3\xa9",
				       "f", 0.5),
				HANG_GUARD, &result));
	value = result.value;
	assert_ok(weir_unpack(&value, "{s:f, s:s, s:[III]}", "f", &half, "t", text, sizeof(text),
			      "n", numbers, numbers + 1, numbers + 2));
	ck_assert(numbers[0] == -129 && numbers[1] == -32769 &&
		  numbers[2] == -INT64_C(0x100000001));
	ck_assert(half == 0.5 && strcmp(text, "h\xc3\xa9") == 0);
	weir_rpc_result_free(&result);

	/* A buffer's handle is an extension. */
	assert_ok(weir_rpc_call(client, "nvim_get_current_buf", NO_PARAMS, HANG_GUARD, &result));
	assert_ok(weir_unpack(&result.value, "e", &type, &value));
	assert_ok(weir_rpc_call(client, "nvim_buf_line_count", packed("[e]", type, value),
				HANG_GUARD, NULL));
	weir_rpc_result_free(&result);
	stop();
}

TEST_EACH(neovims_errors_are_told_apart, MODES)
{
	start(variant);
	assert_fails(weir_rpc_call(client, "nothing", NO_PARAMS, HANG_GUARD, NULL), WEIR_ENOMETHOD,
		     "Invalid method: nothing");
	assert_fails(weir_rpc_call(client, "nvim_eval", packed("[s]", "1 +"), HANG_GUARD, NULL),
		     WEIR_EREMOTE, "E15");
	assert_fails(
		weir_rpc_call(client, "nvim_command", packed("[s]", "qall!"), HANG_GUARD, NULL),
		WEIR_ECLOSED, "lost the connection");
	stop();
}

TEST_EACH(neovim_answers_many_calls_in_flight_and_large_ones, MODES)
{
	struct weir_future *futures[500];
	struct weir_rpc_result result;
	struct weir_bytes text;
	char expression[32];

	start(variant);
	for (int i = 0; i < 500; i++) {
		snprintf(expression, sizeof(expression), "%d * 3", i);
		assert_ok(weir_rpc_call_async(client, "nvim_eval", packed("[s]", expression),
					      HANG_GUARD, NULL, &futures[i]));
	}
	for (int i = 0; i < 500; i++)
		finish_call(futures[i], i * 3);
	assert_ok(weir_rpc_call(client, "nvim_eval", packed("[s]", "repeat('x', 3000000)"),
				HANG_GUARD, &result));
	assert_ok(weir_unpack(&result.value, "S", &text));
	assert_ok(weir_rpc_call(client, "nvim_set_var", packed("[sS]", "big", text), HANG_GUARD,
				NULL));
	packed("n"); /* frees the large parameters */
	weir_rpc_result_free(&result);
	assert_lua_gives("return #vim.g.big", LITERAL("\xce\x00\x2d\xc6\xc0"));
	stop();
}

TEST(notifications_go_both_ways_with_neovim_and_it_can_call_us)
{
	start(WEIR_RPC_MULTIPLEXED);
	assert_ok(weir_rpc_notify(client, "nvim_set_var", packed("[si]", "sent", 21), HANG_GUARD));
	assert_lua_gives(
		"vim.rpcnotify(0, 'unknown'); local all = vim.api.nvim_list_chans();"
		"for _, one in ipairs(all) do if one.stream == 'socket' then us = one.id end end;"
		"vim.rpcnotify(us, 'unknown'); vim.rpcnotify(us, 'hear', 5)",
		LITERAL("\xc0"));
	wait_until(heard == 5);
	assert_lua_gives("return vim.rpcrequest(us, 'hear', vim.g.sent)", LITERAL("\x2a"));
	stop();
}
