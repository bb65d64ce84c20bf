#include "model/pt2/expression.h"

#include "base/text.h"
#include "model/pt2/schema.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MAX_NESTING = 200 };

struct expression_parser {
    const char *at;
    const struct names *symbols;
    struct evaluation result;
    int depth, terms;
};

enum operation {
    ADD,
    SUB,
    MUL,
    DIV,
    FLOOR_DIV,
    CEIL_DIV,
    MOD,
    POW,
    LEAST,
    MOST,
    EQ,
    NE,
    LT,
    LE,
    GT,
    GE
};

static double combine(enum operation operation, double a, double b)
{
    const double results[] = {
        [ADD] = a + b,
        [SUB] = a - b,
        [MUL] = a * b,
        [DIV] = a / b,
        [FLOOR_DIV] = floor(a / b),
        [CEIL_DIV] = ceil(a / b),
        [MOD] = a - b * floor(a / b),
        [POW] = operation == POW ? pow(a, b) : 0,
        [LEAST] = fmin(a, b),
        [MOST] = fmax(a, b),
        [EQ] = a == b,
        [NE] = a != b,
        [LT] = (a < b),
        [LE] = (a <= b),
        [GT] = (a > b),
        [GE] = (a >= b),
    };
    return isnan(a) || isnan(b) ? NAN : results[operation];
}

static double same(double value)
{
    return value;
}

static double negation(double value)
{
    return combine(EQ, value, 0);
}

/* A function folds its arguments with `operation`, and passes the result through `finish`. */
static const struct expression_function {
    const char *names;
    enum operation operation;
    double (*finish)(double);
} functions[] = {
    {"Integer Float Add ToFloat Identity", ADD, same},
    {"Mul", MUL, same},
    {"FloorDiv CleanDiv", FLOOR_DIV, same},
    {"CeilDiv", CEIL_DIV, same},
    {"Rational IntTrueDiv FloatTrueDiv TrueDiv", DIV, same},
    {"Mod PythonMod", MOD, same},
    {"Pow PowByNatural FloatPow", POW, same},
    {"Min And", LEAST, same},
    {"Max Or", MOST, same},
    {"floor FloorToInt", ADD, floor},
    {"ceiling CeilToInt", ADD, ceil},
    {"TruncToInt TruncToFloat Trunc", ADD, trunc},
    {"RoundToInt Round", ADD, nearbyint},
    {"Abs", ADD, fabs},
    {"sqrt OpaqueUnaryFn_sqrt", ADD, sqrt},
    {"OpaqueUnaryFn_log2", ADD, log2},
    {"Not", ADD, negation},
    {"Equality Eq", EQ, same},
    {"Unequality Ne", NE, same},
    {"StrictLessThan", LT, same},
    {"LessThan", LE, same},
    {"StrictGreaterThan", GT, same},
    {"GreaterThan", GE, same},
};

enum { POWER = 4 };

/* Longer signs come before those that they begin with. */
static const struct binary_operator {
    const char *text;
    int precedence;
    enum operation operation;
} binary_operators[] = {
    {"**", POWER, POW}, {"//", 3, FLOOR_DIV}, {"*", 3, MUL}, {"/", 3, DIV},
    {"%", 3, MOD},      {"+", 2, ADD},        {"-", 2, SUB}, {"<=", 1, LE},
    {">=", 1, GE},      {"<", 1, LT},         {">", 1, GT},
};

static double parse(struct expression_parser *parser, int precedence);

static bool take(struct expression_parser *parser, const char *text)
{
    while (*parser->at == ' ')
        parser->at++;
    const bool there = starts_with(parser->at, text);
    parser->at += there ? strlen(text) : 0;
    return there;
}

static double give_up(struct expression_parser *parser)
{
    parser->result.malformed = true;
    parser->at = "";
    return NAN;
}

static void take_word(struct expression_parser *parser, char word[SYMBOL_BYTES])
{
    size_t length = 0;
    for (; isalnum((unsigned char)*parser->at) || *parser->at == '_'; parser->at++)
        if (length < SYMBOL_BYTES - 1)
            word[length++] = *parser->at;
    word[length] = '\0';
}

/* By hand, since strtod follows the caller's locale. */
static double parse_number(struct expression_parser *parser)
{
    double digits = 0, scale = 1;
    for (bool fraction = false; isdigit((unsigned char)*parser->at) || *parser->at == '.';
         parser->at++) {
        if (*parser->at == '.') {
            fraction = true;
        } else {
            digits = digits * 10 + (*parser->at - '0');
            scale *= fraction ? 10 : 1;
        }
    }
    if (*parser->at != 'e')
        return digits / scale;
    parser->at += 1 + (parser->at[1] == '+');
    return digits / scale * pow(10, parse(parser, POWER + 1));
}

static double look_up(struct expression_parser *parser, const char *name)
{
    const struct symbol *symbol = names_get(parser->symbols, name);
    if (!symbol && !parser->result.unbound[0])
        SET_TEXT(parser->result.unbound, "%s", name);
    parser->result.guessed |= symbol && symbol->guessed;
    parser->result.bare = true;
    return symbol ? symbol->size : NAN;
}

/* Symbol('s0', positive=True) and Float('1.5', precision=53): only what is quoted matters. */
static double parse_quoted(struct expression_parser *parser)
{
    parser->terms--;
    const double value = parse(parser, 0);
    const char *close = strchr(parser->at, ')');
    if (!close)
        return give_up(parser);
    parser->at = close + 1;
    return value;
}

static double parse_call(struct expression_parser *parser, const char *name)
{
    const struct expression_function *function = functions;
    while (function < functions + LENGTH(functions) && !pt2_name_among(name, function->names))
        function++;
    const bool known = function < functions + LENGTH(functions);
    double value = parse(parser, 0);
    while (take(parser, ","))
        value = combine(known ? function->operation : ADD, value, parse(parser, 0));
    if (!take(parser, ")"))
        return give_up(parser);
    return known ? function->finish(value) : NAN;
}

static double parse_term(struct expression_parser *parser)
{
    char word[SYMBOL_BYTES];
    parser->terms++;
    if (take(parser, "-"))
        return -parse(parser, POWER);
    if (take(parser, "("))
        return parse_call(parser, "Identity");
    if (isdigit((unsigned char)*parser->at))
        return parse_number(parser);
    take_word(parser, word);
    if (!word[0])
        return give_up(parser);
    if (take(parser, "('"))
        return parse_quoted(parser);
    if (take(parser, "("))
        return parse_call(parser, word);
    if (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0)
        return strcasecmp(word, "true") == 0;
    return look_up(parser, word);
}

static const struct binary_operator *take_operator(struct expression_parser *parser, int precedence)
{
    FOR_EACH(sign, binary_operators, LENGTH(binary_operators))
        if (sign->precedence >= precedence && take(parser, sign->text))
            return sign;
    return NULL;
}

static double parse(struct expression_parser *parser, int precedence)
{
    if (parser->depth == MAX_NESTING)
        return give_up(parser);
    parser->depth++;
    double value = parse_term(parser);
    for (const struct binary_operator *sign; (sign = take_operator(parser, precedence));)
        value = combine(sign->operation, value, parse(parser, MIN(sign->precedence + 1, POWER)));
    parser->depth--;
    return value;
}

struct evaluation expression_evaluate(const char *text, const struct names *symbols)
{
    struct expression_parser parser = {.at = text, .symbols = symbols};
    parser.result.value = parse(&parser, 0);
    if (*parser.at)
        parser.result.value = give_up(&parser);
    parser.result.bare &= parser.terms == 1;
    return parser.result;
}
