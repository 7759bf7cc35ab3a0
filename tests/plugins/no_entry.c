/* A shared library that is no plugin. */
#include <stddef.h>

const size_t something_else = 1;
