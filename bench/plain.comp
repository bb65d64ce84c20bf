/* The textbook product: tiles of 16 x 16 in shared memory, and one output a thread. */
#version 450

const uint SIDE = 16;
layout(local_size_x = SIDE, local_size_y = SIDE) in;
layout(binding = 0) readonly buffer Left
{
    float left[];
};
layout(binding = 1) readonly buffer Right
{
    float right[];
};
layout(binding = 2) writeonly buffer Result
{
    float result[];
};
layout(push_constant) uniform Shape
{
    uint m, n, k;
};

shared float left_tile[SIDE][SIDE], right_tile[SIDE][SIDE];

void main()
{
    const uvec2 own = gl_LocalInvocationID.xy, at = gl_GlobalInvocationID.xy;
    float sum = 0;
    for (uint first = 0; first < k; first += SIDE) {
        left_tile[own.y][own.x] = left[at.y * k + first + own.x];
        right_tile[own.y][own.x] = right[(first + own.y) * n + at.x];
        barrier();
        for (uint i = 0; i < SIDE; i++)
            sum += left_tile[own.y][i] * right_tile[i][own.x];
        barrier();
    }
    result[at.y * n + at.x] = sum;
}
