/* Runs one case in each way that the plugin's kernels say they can be run. */
#ifndef EBB_TOOLS_CONFORM_VARIATIONS_H
#define EBB_TOOLS_CONFORM_VARIATIONS_H

#include "tools/ebb/conform/specimen.h"

/* Both need a monitored session, and fail once the check has a broken rule. */
typedef ebb_status specimen_examination(session *in, const specimen *one);

/* Every layout, input to overwrite and share of workspace; then threads; then tiles. */
EBB_MUST_CHECK specimen_examination specimen_vary;
/* Refuses each of the plugin's allocations in turn, in loading it and in running it. */
EBB_MUST_CHECK specimen_examination specimen_starve;

#endif
