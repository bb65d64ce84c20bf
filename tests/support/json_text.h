/* JSON written with ' for ", so that it reads well inside C. */
#ifndef TESTS_JSON_TEXT_H
#define TESTS_JSON_TEXT_H

/* Lasts until the group ends. */
char *double_quoted(const char *text);

#endif
