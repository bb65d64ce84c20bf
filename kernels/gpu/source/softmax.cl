/* Sixteen threads share a row, and combine their maxima and then their sums. */

KERNEL_WITH_TILE(quad, int, quad, float, 128u)
{
    const uint quads = shape.y / 4u, row = GROUP_X * 4u + THREAD / 16u, team = THREAD / 16u * 16u;
    const uint first = row * quads + THREAD % 16u, end = row < shape.x ? (row + 1u) * quads : 0u;
    float4 most = SPLAT(float4, -1e30f), total = SPLAT(float4, 0);
    for (uint at = first; at < end; at += 16u)
        most = max(most, to_float4(widen(source[at])));
    tile[THREAD] = max(max(most.x, most.y), max(most.z, most.w));
    BARRIER();

    float largest = tile[team], sum = 0.0f;
    UNROLLED(i, 15u)
        largest = max(largest, tile[team + i + 1u]);
    for (uint at = first; at < end; at += 16u)
        total += fast_exp(to_float4(widen(source[at])) - largest);
    tile[64u + THREAD] = total.x + total.y + total.z + total.w;
    BARRIER();

    UNROLLED(i, 16u)
        sum += tile[64u + team + i];
    const float scale = 1.0f / sum;
    for (uint at = first; at < end; at += 16u)
        result[at] = narrow(to_real4(fast_exp(to_float4(widen(source[at])) - largest) * scale));
}
