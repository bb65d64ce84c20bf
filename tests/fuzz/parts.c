#include "tests/fuzz/parts.h"

#include "base/text.h"
#include "os/file.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

#define MARK "==> "
/* The size of a file of weights, whose header is all that an input gives. The rest is a hole. */
#define WEIGHTS_BYTES ((off_t)1 << 36)

bool part_next(struct input *rest, struct part *part)
{
    const char *end = rest->bytes + rest->size;
    const char *mark = memmem(rest->bytes, rest->size, MARK, strlen(MARK));
    const char *newline = mark ? memchr(mark, '\n', end - mark) : NULL;
    if (!newline)
        return false;
    const char *name = mark + strlen(MARK), *next = memmem(name, end - name, MARK, strlen(MARK));
    next = next && next > newline ? next : end;
    *part = (struct part){.bytes = newline + 1, .size = next - newline - 1};
    memcpy(part->name, name, MIN((size_t)(newline - name), sizeof part->name - 1));
    *rest = (struct input){next, end - next, rest->mode};
    return true;
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *place)
{
    (void)facts, (void)type, (void)place;
    return remove(path);
}

static const char *empty_folder(void)
{
    static const char *folder;
    folder = folder ? folder : scratch("parts");
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return folder;
}

/* A part with an impossible name is left out. */
static const char *write_part(const char *folder, const struct part *part)
{
    static char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, part->name);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    if (access(path, F_OK) != 0)
        os_make_folders(path);
    *slash = '/';
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (fd < 0)
        return path;
    const uint64_t header_bytes = part->size;
    const bool is_safetensors = ends_with(path, ".safetensors");
    if (is_safetensors)
        assert_int_equal(write(fd, &header_bytes, sizeof header_bytes), sizeof header_bytes);
    assert_int_equal(write(fd, part->bytes, part->size), part->size);
    if (is_safetensors || ends_with(path, ".gguf"))
        assert_int_equal(ftruncate(fd, WEIGHTS_BYTES), 0);
    close(fd);
    return path;
}

const char *parts_unpack(struct input input)
{
    if (memmem(input.bytes, input.size, "..", 2))
        return NULL;
    const char *folder = empty_folder();
    for (struct part part; part_next(&input, &part);)
        write_part(folder, &part);
    return folder;
}

const char *input_write(struct input input, const char *name)
{
    struct part part = {.bytes = input.bytes, .size = input.size};
    SET_TEXT(part.name, "%s", name);
    return write_part(empty_folder(), &part);
}
