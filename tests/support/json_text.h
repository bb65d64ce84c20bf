/* JSON written with ' for ", so that it reads well inside C. */
#pragma once

/* Lasts until the group ends. */
char *double_quoted(const char *text);
