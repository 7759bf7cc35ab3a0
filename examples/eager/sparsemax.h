/* Sparsemax (Martins and Astudillo, 2016) as a custom function, and a classifier that uses it to
 * choose the features that it looks at. */
#ifndef EXAMPLES_EAGER_SPARSEMAX_H
#define EXAMPLES_EAGER_SPARSEMAX_H

#include <ebb/eager.h>

/* The nearest point to each row of a float32 matrix at which the row is a distribution. */
extern const ebb_function sparsemax;

enum { ATTENTION, CLASSIFIER, WEIGHT_COUNT };

/* `weights` are features x features, and features x classes. */
ebb_status predict(ebb_eager *eager, ebb_variable *const *weights, ebb_variable *features,
                   ebb_variable **out_scores, ebb_error *error);
/* One step of Adam on the cross-entropy with int64 `labels`. */
ebb_status train(ebb_eager *eager, ebb_variable *const *weights, ebb_optimizer *optimizer,
                 ebb_variable *features, ebb_variable *labels, float *out_loss, ebb_error *error);

#endif
