/* The bytes that demo-pool compresses. */
#ifndef DEMO_INPUT_H
#define DEMO_INPUT_H

#include <stddef.h>

struct input {
	unsigned char *bytes;
	size_t length;
};

/* Reads the file that the command line names, or makes up a log. Exits if it cannot. */
struct input input_from_arguments(int count, char **arguments);

#endif
