/* A place in the midst of a drop, where a test can let another thread run. */
#ifndef WEIR_FREEZE_SEAM_H
#define WEIR_FREEZE_SEAM_H

/* The program defines it, and the module calls it. */
void before_revoking_biases(void);

#endif
