/* Makes reports of the server's statistics and lists. */
#ifndef WEIR_BEANSTALK_REPORT_H
#define WEIR_BEANSTALK_REPORT_H

#include <weir/beanstalk.h>

/* Copies `text`, which is lines of "name: value" or "- tube". Fails with -EPROTO or -ENOMEM. */
int weir__report_parse(struct weir_beanstalk_report **report, const char *text, size_t size);

#endif
