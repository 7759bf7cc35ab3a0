/* Who holds a session's memory. Nothing here allocates, so it works at the limit too. */
#ifndef EBB_EAGER_HOLDERS_H
#define EBB_EAGER_HOLDERS_H

#include "eager/session.h"

/* As ebb_eager_visit_holders. */
void ebb_holders_visit(ebb_eager *eager, ebb_holder_visitor visit, void *user);

/* Passes on a status. If a limit refused memory, it adds the largest holders to the message. */
EBB_MUST_CHECK ebb_status ebb_holders_explain(ebb_eager *eager, ebb_status status,
                                              ebb_error *error);

#endif
