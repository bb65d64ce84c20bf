/* Takes out of the recordings what identifies a machine or its user. */
#include "os/os.h"
#include "tools/linux/hardware-kit/kit.h"

#include <ctype.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Of two that start at the same place, the earlier one is replaced. */
static struct secret {
    const char *text, *replacement;
} secrets[12];
static size_t secret_count;

static void add_secret(const char *text, const char *replacement)
{
    if (text && text[0] && strcmp(text, "/") != 0 && secret_count < LENGTH(secrets))
        secrets[secret_count++] =
            (struct secret){.text = formatted("%s", text), .replacement = replacement};
}

void anonymize_begin(const struct kit *kit)
{
    char host[256] = "";
    const struct passwd *user = getpwuid(getuid());
    gethostname(host, sizeof host - 1);
    add_secret(kit->work, "WORK");
    add_secret(kit->programs, "KIT");
    add_secret(os_variable("HOME"), "~");
    add_secret(user ? user->pw_dir : NULL, "~");
    add_secret(host, "HOST");
    add_secret(formatted("%.*s", (int)strcspn(host, "."), host), "HOST");
    add_secret(user ? user->pw_name : NULL, "USER");
    add_secret(os_variable("USER"), "USER");
    add_secret(os_variable("LOGNAME"), "USER");
    add_secret(os_variable("SUDO_USER"), "USER");
}

/* Variables such as CUDA_VISIBLE_DEVICES may hold only the start of a UUID, after a prefix. */
static size_t uuid_length(const char *text)
{
    static const char digits[] = "0123456789abcdefABCDEF";
    const size_t prefix = starts_with(text, "GPU-") || starts_with(text, "MIG-") ? 4 : 0;
    const size_t first = strspn(text + prefix, digits);
    const bool is_uuid =
        prefix ? first >= 4 : first == 8 && text[8] == '-' && strspn(text + 9, digits) == 4;
    return is_uuid ? prefix + strspn(text + prefix, "0123456789abcdefABCDEF-") : 0;
}

static size_t secret_length(const char *text, bool starts_word, const char **replacement)
{
    FOR_EACH(secret, secrets, secret_count) {
        const size_t length = strlen(secret->text);
        *replacement = secret->replacement;
        if ((starts_word || secret->text[0] == '/') && starts_with(text, secret->text) &&
            !isalnum((unsigned char)text[length]))
            return length;
    }
    return 0;
}

static const char *replace_secrets(const char *text, bool with_names)
{
    char *result = NULL;
    size_t size;
    FILE *stream = open_memstream(&result, &size);
    if (!stream)
        return "";
    for (const char *next = text; *next;) {
        const char *replacement = "UUID";
        size_t length = uuid_length(next);
        if (!length && with_names)
            length = secret_length(next, next == text || !isalnum((unsigned char)next[-1]),
                                   &replacement);
        if (length)
            fputs(replacement, stream);
        else
            fputc(*next, stream);
        next += MAX(length, 1);
    }
    return fclose(stream) == 0 ? result : "";
}

const char *anonymize_text(const char *text)
{
    return replace_secrets(text, true);
}

/* A host may be called `cuda` and a user `nvidia`, and the profiles must still load. So outside the
 * fields that are known to hold a name, only sentences and paths lose such words. */
static void put_anonymized(struct json *copy, const char *parent, const char *key,
                           const struct json *json)
{
    const char *text = json_text(json);
    if (strcmp(key, "uuid") == 0) {
        json_put_null(copy, json->key);
    } else if (text &&
               (strcmp(key, "host") == 0 || (list_has("host", parent) && list_has("name", key)))) {
        json_put_string(copy, json->key, "HOST");
    } else if (text) {
        const bool with_names = strpbrk(text, " /") || list_has("stderr,message,figure", key);
        json_put_string(copy, json->key, replace_secrets(text, with_names));
    } else if (json_is(json, JSON_TYPE_ARRAY)) {
        struct json *array = json_put_array(copy, json->key);
        JSON_FOR_ITEMS(item, json)
            put_anonymized(array, parent, key, item);
    } else if (json_is(json, JSON_TYPE_OBJECT)) {
        struct json *object = json_put_object(copy, json->key);
        JSON_FOR_MEMBERS(member, json)
            put_anonymized(object, key, member->key, member);
    } else {
        json_put(copy, json->key, json);
    }
}

void anonymize(struct json *copy, const struct json *json)
{
    JSON_FOR_MEMBERS(member, json)
        put_anonymized(copy, "", member->key, member);
}
