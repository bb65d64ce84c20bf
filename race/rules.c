#include "race/rules.h"

#include <math.h>
#include <string.h>

/* A model this slow averages the machine's noise within each run. */
#define SLOW_MS 1000
#define TIE 1.05

enum { LEAST_ROUNDS = 3, ROUNDS_FOR_A_TIE = 5, MOST_ROUNDS = 10 };

double rules_latency(const struct race_entry *entry)
{
    double sorted[MAX_ROUNDS];
    memcpy(sorted, entry->runs_ms, sizeof sorted);
    return entry->run_count ? median(sorted, entry->run_count) : NAN;
}

const struct race_entry *rules_leader(const struct race_log *log)
{
    const struct race_entry *leader = NULL;
    FOR_EACH(entry, log->entries, log->entry_count) {
        const enum reason_code withheld = entry->candidate->withheld.code;
        if (entry->run_count && !entry->result.failure[0] &&
            (!withheld || withheld == REASON_ADD_ON_MISSING) &&
            (!leader || rules_latency(entry) < rules_latency(leader)))
            leader = entry;
    }
    return leader;
}

/* Noise only adds time, so even its best round must be slower by the margin. */
bool rules_is_beaten(const struct race_entry *entry, const struct race_entry *leader)
{
    static const double margins[] = {INFINITY, 2, 1.4, 1.1};
    double best = INFINITY;
    FOR_EACH(ms, entry->runs_ms, entry->run_count)
        best = fmin(best, *ms);
    if (!leader)
        return false;
    const int rounds = entry->run_count + (entry->run_count && rules_latency(leader) > SLOW_MS);
    return best > rules_latency(leader) * margins[MIN((size_t)rounds, LENGTH(margins) - 1)];
}

bool rules_need_round(const struct race_entry *const *left, size_t count, int rounds)
{
    double fastest = INFINITY, slowest = 0;
    int fewest = MAX_ROUNDS, most = 0;
    FOR_EACH(entry, left, count) {
        fastest = fmin(fastest, rules_latency(*entry));
        slowest = fmax(slowest, rules_latency(*entry));
        fewest = MIN(fewest, (*entry)->run_count);
        most = MAX(most, (*entry)->run_count);
    }
    if (!count || rounds)
        return count && most < rounds;
    const bool is_tie = slowest < fastest * TIE;
    const int enough = fastest > SLOW_MS ? (count == 1 ? 1
                                            : is_tie   ? 2
                                                       : LEAST_ROUNDS)
                       : count == 1      ? LEAST_ROUNDS
                       : is_tie          ? ROUNDS_FOR_A_TIE
                                         : MOST_ROUNDS;
    return fewest < enough;
}

static double count_in(const struct json *output, const char *key)
{
    return json_number_or(json_get(output, key), 0);
}

static bool holds_probabilities(const struct json *output)
{
    JSON_FOR_ITEMS(value, json_get(output, "values"))
        if (json_number(value) < 0 || json_number(value) > 1)
            return false;
    return true;
}

/* For floats this is the norm of the difference over the reference's. A softmax magnifies a small
 * change in its largest value, so probabilities count by their square roots, as in the Hellinger
 * distance. Indices and labels are right or wrong, so for integers it is the share that differ. */
static double error_of(const struct json *output, const struct json *reference, bool are_integers)
{
    const struct json *wanted = json_first_item(json_get(reference, "values"));
    const double power = holds_probabilities(reference) && holds_probabilities(output) ? 0.5 : 1;
    double differences = 0, total = 0;
    JSON_FOR_ITEMS(value, json_get(output, "values")) {
        const double right = pow(json_number(wanted), power),
                     difference = pow(json_number(value), power) - right;
        if (!isnan(difference)) {
            differences += are_integers ? difference != 0 : difference * difference;
            total += are_integers ? 1 : right * right;
        }
        wanted = wanted ? wanted->next : NULL;
    }
    return !total ? NAN : are_integers ? differences / total : sqrt(differences / total);
}

/* Variants may list the same outputs in another order, or call them by other names. */
static const struct json *counterpart(const struct json *output, size_t position,
                                      const struct json *reference)
{
    const char *name = json_text(json_get(output, "name"));
    JSON_FOR_ITEMS(other, reference) {
        const char *others = json_text(json_get(other, "name"));
        if (name && others && strcmp(name, others) == 0)
            return other;
    }
    return json_item(reference, position);
}

/* Integers count only where there are no floats, since a close call between two floats flips one.
 * A size that depends on the data differs for the same reason. */
double rules_output_error(const struct json *outputs, const struct json *reference)
{
    double errors[2] = {NAN, NAN};
    size_t position = 0;
    JSON_FOR_ITEMS(output, outputs) {
        const struct json *wanted = counterpart(output, position++, reference);
        const bool are_integers = json_is(json_get(wanted, "integers"), JSON_TYPE_TRUE);
        if (wanted && count_in(output, "count") == count_in(wanted, "count"))
            errors[are_integers] =
                fmax(errors[are_integers], error_of(output, wanted, are_integers));
    }
    return isnan(errors[false]) ? errors[true] : errors[false];
}

double rules_non_finite(const struct json *outputs, const struct json *reference)
{
    double count = 0;
    size_t position = 0;
    JSON_FOR_ITEMS(output, outputs) {
        const struct json *wanted = counterpart(output, position++, reference);
        const double expected =
            count_in(wanted, "inf") < count_in(wanted, "count") ? count_in(wanted, "inf") : 0;
        count += count_in(output, "nan") + fmax(count_in(output, "inf") - expected, 0);
    }
    return count;
}
