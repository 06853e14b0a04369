/* Finds demo-pool something to compress: the user's file, or a made-up log. */
#include "demo-input.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The input and its compressed blocks are both held in memory, and compressed in every round. */
#define MOST_MEBIBYTES 64
#define MOST_BYTES ((size_t)MOST_MEBIBYTES << 20)
#define LOG_BYTES ((size_t)1 << 20)

static void make_up_log(struct input *input)
{
	for (unsigned line = 0; input->length < LOG_BYTES; line++)
		input->length += (size_t)snprintf(
			(char *)input->bytes + input->length, MOST_BYTES - input->length,
			"12:%02u:%02u GET /orders/%u answered %u with %u bytes\n", line / 600 % 60,
			line / 10 % 60, line * 7919 % 100000, line % 23 ? 200 : 404,
			line * 613 % 9000);
}

static void read_file(struct input *input, const char *path)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");

	if (!file)
		err(EXIT_FAILURE, "cannot open %s", path);
	input->length = fread(input->bytes, 1, MOST_BYTES + 1, file);
	if (ferror(file))
		err(EXIT_FAILURE, "cannot read %s", path);
	fclose(file);
	if (input->length == 0)
		errx(EXIT_FAILURE, "%s is empty: there is nothing to compress", path);
	if (input->length > MOST_BYTES)
		errx(EXIT_FAILURE, "%s is over the demo's limit of %d MiB", path, MOST_MEBIBYTES);
}

struct input input_from_arguments(int count, char **arguments)
{
	struct input input = {0};

	if (count > 2 || (count == 2 && strcmp(arguments[1], "--help") == 0))
		errx(2, "takes one optional argument: a file to compress, or - for standard input");
	/* Pages that are never written cost nothing. */
	input.bytes = malloc(MOST_BYTES + 1);
	if (!input.bytes)
		err(EXIT_FAILURE, "cannot hold the input");
	if (count == 2)
		read_file(&input, arguments[1]);
	else
		make_up_log(&input);
	return input;
}
