/* The doctor's workload: what the input flags describe, or the entries of a folder. Requests are
 * numbered as in ranges.h either way. */
#ifndef EBB_TOOLS_DOCTOR_REQUESTS_H
#define EBB_TOOLS_DOCTOR_REQUESTS_H

#include "tools/ebb/job.h"

enum { MOST_SAMPLES = 4 };

/* Lists a folder's requests, largest first. An entry is a file for a model's sole input, or a
 * folder with a file named after each input. Release `out_folder` whether or not this succeeds. */
EBB_MUST_CHECK ebb_status folder_list(const char *path, json_t **out_folder, ebb_error *error);

/* Below, `folder` is such a list, or NULL if the flags describe the requests. */

/* job_read_inputs, for either kind. */
EBB_MUST_CHECK ebb_status requests_prepare(job *work, const json_t *folder, ebb_error *error);
/* Replaces the job's inputs, and says which they are. */
EBB_MUST_CHECK ebb_status requests_draw(job *work, const json_t *folder, uint64_t request,
                                        filling values, phrase *out_name, ebb_error *error);
/* Picks a few small ones and then the largest, the same in every process. Returns how many. */
size_t requests_sample(const job *work, const json_t *folder, uint64_t out_requests[MOST_SAMPLES]);

/* Adds flags of settings or inputs to `line`, which points into `words` from then on. */
EBB_MUST_CHECK ebb_status command_line_add(command_line *line, char *const *words,
                                           ebb_error *error);
/* Release `out_copy` whether or not this succeeds. */
EBB_MUST_CHECK ebb_status command_line_copy(const command_line *line, command_line *out_copy,
                                            ebb_error *error);

#endif
