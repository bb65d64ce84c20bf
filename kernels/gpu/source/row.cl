/* The matmul of one row, which only reads weights. A group takes 32 columns, and splits the depth
 * 16 ways so that enough reads are in flight. */

KERNEL_WITH_TILE(step4, step4, sum4, sum4, 128u)
{
    const uint column = GROUP_X * 8u + THREAD % 8u;
    sum4 sum = SPLAT(sum4, 0);
    for (uint four = THREAD / 8u; four < shape.z / PER_STEP4; four += 16u) {
        const uint at = weight_index(shape, four * 4u, column);
        sum = end_chunk(sum, multiply_add4(begin_chunk(sum), unpack(source[four]),
                                           unpack(weights[at]), unpack(weights[at + 16u]),
                                           unpack(weights[at + 32u]), unpack(weights[at + 48u])));
    }
    tile[THREAD] = sum;
    BARRIER();
    if (THREAD < 8u) {
        UNROLLED(i, 15u)
            sum += tile[THREAD + (i + 1u) * 8u];
        result[column] = sum;
    }
}
