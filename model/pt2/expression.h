/* A size as SymPy prints it: "FloorDiv(Symbol('s0', integer=True), Integer(2))" or, from older
 * versions, "(s0//2)". */
#pragma once

#include "model/names.h"

enum { SYMBOL_BYTES = 32 };

struct symbol {
    double size;
    bool guessed;
};

struct evaluation {
    double value; /* NAN if a symbol or a function is unknown */
    bool malformed;
    bool guessed;               /* it rests on a guessed symbol */
    bool bare;                  /* it is one symbol and no more */
    char unbound[SYMBOL_BYTES]; /* the first symbol that has no size; or empty */
};

/* `symbols` maps names to struct symbol. */
struct evaluation expression_evaluate(const char *text, const struct names *symbols);
