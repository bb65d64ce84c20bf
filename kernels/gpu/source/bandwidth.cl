/* Thirty-two threads sum a block of 1024 words, with eight independent reads each. */

KERNEL_WITH_TILE(int4, int, int, int, 64u)
{
    const uint block = GROUP_X * 2u + THREAD / 32u;
    int4 sums = SPLAT(int4, 0);
    UNROLLED(i, 8u)
        sums += source[block * 256u + i * 32u + THREAD % 32u];
    int sum = sums.x + sums.y + sums.z + sums.w;
    tile[THREAD] = sum;
    BARRIER();
    if (THREAD % 32u == 0u) {
        UNROLLED(i, 31u)
            sum += tile[THREAD + i + 1u];
        result[block] = sum;
    }
}
