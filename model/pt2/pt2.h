/* A program that torch.export saved: a zip archive with the graph, and every shape, as JSON. */
#ifndef MODEL_PT2_PT2_H
#define MODEL_PT2_PT2_H

#include "model/zip.h"

bool pt2_recognizes(const struct zip *zip);
void pt2_read(struct reading *reading, const struct zip *zip);

#endif
