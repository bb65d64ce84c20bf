KERNEL(float4, int, quad)
{
    const uint at = GROUP_X * GROUP + THREAD;
    if (at >= shape.x / 4u)
        return;
#if INT8
    result[at] = narrow(source[at] * 140.0f + 128.0f); /* QUANTIZE_SCALE */
#else
    result[at] = narrow(to_real4(source[at]));
#endif
}
