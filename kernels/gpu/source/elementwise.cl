KERNEL(quad, quad, quad)
{
    const uint at = GROUP_X * GROUP + THREAD;
    if (at >= shape.x / 4u)
        return;
    const real4 sum = widen(source[at]) + widen(weights[at]);
#if INT8
    result[at] = narrow(sum * 0.7f); /* REQUANTIZE_SCALE */
#else
    result[at] = narrow(max(sum, SPLAT(real4, 0)));
#endif
}
