/* Keeps an example busy until Enter is pressed or its input ends, and prints how it fares. */
#ifndef LOAD_H
#define LOAD_H

#include <stdbool.h>
#include <weir/base.h>

#define LOAD_CLIENTS 8
#define LOAD_TIMEOUT weir_seconds(5)

/* Calls `request` from LOAD_CLIENTS threads, with a new number each time, and reports each. */
void load_run(int (*request)(void *context, unsigned number), void *context);

/* Prints "working" after a run of successes, and "failing" with the reason when that ends. */
void load_report(int result);
bool load_is_over(void);

/* Ends the program unless `reply` is `number`: no failure may bring another caller's reply. */
void load_check_reply(const char *reply, unsigned number);

/* Prints weir_error_message(), and returns an exit status. */
int load_give_up(void);

#endif
