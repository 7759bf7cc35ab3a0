/* A chart of memory, stacked by purpose, as SVG in a page. */
#ifndef EBB_TOOLS_CHART_H
#define EBB_TOOLS_CHART_H

#include "tools/ebb/html.h"

/* Each point covers the axis from the one before it, or from 0, to its `position`. */
typedef struct chart_point {
    double position;
    double purpose_bytes[EBB_MAX_PURPOSES];
    double resident_bytes; /* 0 if unknown */
    phrase label;
} chart_point;

typedef struct chart {
    const void *source;
    size_t count;
    chart_point (*point_at)(const void *source, size_t index);
    const char *axis_title;
    bool whole_positions;
    double limit_bytes; /* 0 for none */
} chart;

/* Where points outnumber the columns, each column shows its highest. */
void chart_draw(FILE *page, const chart *content);

#endif
