/* A thread takes four channels of four neighbouring pixels, which share most of their input. */

KERNEL(quad, quad, sum4)
{
    const uint side = shape.x, quads = shape.y / 4u, place = GROUP_X * GROUP + THREAD;
    const uint channel = place % quads, pixel = place / quads * 4u, y = pixel / side;
    if (y >= side)
        return;
    real4 sums[4];
    UNROLLED(x, 4u)
        sums[x] = SPLAT(real4, 0);
    UNROLLED(line, 3u) {
        const uint first = pixel + y * 2u + line * (side + 2u);
        real4 pixels[6];
        UNROLLED(x, 6u)
            pixels[x] = widen_signed(source[(first + x) * quads + channel]);
        UNROLLED(tap, 3u) {
            const real4 weight = widen_signed(weights[(line * 3u + tap) * quads + channel]);
            UNROLLED(x, 4u)
                sums[x] += pixels[x + tap] * weight;
        }
    }
    UNROLLED(x, 4u)
        result[(pixel + x) * quads + channel] = to_sum4(sums[x]);
}
