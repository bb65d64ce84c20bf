/* score FOLDER prints how well the committed coefficients predict the folder's recordings. */
#include "tools/fit/score.h"

int main(int argc, char **argv)
{
    require(argc == 2, "usage: score FOLDER");
    struct recordings recordings;
    recordings_read(&recordings, argv[1]);
    score_print(&recordings, false, NULL);
    score_print(&recordings, true, NULL);
    recordings_release(&recordings);
    return 0;
}
