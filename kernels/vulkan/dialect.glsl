#version 450
/* What the kernels in kernels/gpu/source are written in, as GLSL. Buffers hold only 32-bit types,
 * so no storage feature is needed. */
#extension GL_EXT_control_flow_attributes : require
#if HALF_ARITHMETIC
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#if DOT
#extension GL_EXT_spirv_intrinsics : require
#endif
#if MATRIX
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#endif

/* In the order of `struct sizes` in kernels/gpu/variants.h. */
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint GROUP = 128;
layout(constant_id = 2) const uint TILE_M = 64;
layout(constant_id = 3) const uint TILE_N = 64;
layout(constant_id = 4) const uint MATRIX_M = 16;
layout(constant_id = 5) const uint MATRIX_N = 16;
layout(constant_id = 6) const uint MATRIX_K = 16;

layout(push_constant) uniform NAME
{
    uvec4 shape;
};

#define float4 vec4
#define int4 ivec4
#define uint2 uvec2
#define uint4 uvec4
#define half float16_t
#define half4 f16vec4

#define FUNCTION
#define UNROLLED(i, count) [[unroll]] for (uint i = 0; i < (count); i++)
#define SPLAT(type, x) type(x)
#define VECTOR(type, x, y, z, w) type(x, y, z, w)
#define to_float4 vec4
#define to_int4 ivec4
#define to_half4 f16vec4
#define fast_exp exp

#define THREAD gl_LocalInvocationID.x
#define GROUP_X gl_WorkGroupID.x
#define GROUP_Y gl_WorkGroupID.y
#define BARRIER() barrier()

#define BUFFER(slot, access, type, name)                                                           \
    layout(binding = slot, std430) restrict access buffer name##_block                             \
    {                                                                                              \
        type name[];                                                                               \
    }

#define KERNEL(s, w, r)                                                                            \
    BUFFER(0, readonly, s, source);                                                                \
    BUFFER(1, readonly, w, weights);                                                               \
    BUFFER(2, writeonly, r, result);                                                               \
    void main()

#define KERNEL_WITH_TILE(s, w, r, type, count)                                                     \
    shared type tile[count];                                                                       \
    KERNEL(s, w, r)

vec4 halves_to_float4(uvec2 halves)
{
    return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
}

uvec2 float4_to_halves(vec4 values)
{
    return uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
}

#if HALF_ARITHMETIC
f16vec4 halves_as_half4(uvec2 halves)
{
    return f16vec4(unpackFloat2x16(halves.x), unpackFloat2x16(halves.y));
}

uvec2 half4_as_halves(f16vec4 values)
{
    return uvec2(packFloat2x16(values.xy), packFloat2x16(values.zw));
}
#endif

ivec4 signed_bytes(int word)
{
    return ivec4(word) << ivec4(24, 16, 8, 0) >> 24;
}

ivec4 unsigned_bytes(int word)
{
    return ivec4(word) >> ivec4(0, 8, 16, 24) & 255;
}

int bytes_as_word(ivec4 values)
{
    return values.x | values.y << 8 | values.z << 16 | values.w << 24;
}

#if DOT
/* OpSDot on packed bytes, by number, since older compilers have no name for it. */
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [ 6019, 6018 ],
                  id = 4450) int packed_dot(int a, int b, spirv_literal int format);
#define add_dot(sum, a, b) ((sum) + packed_dot(a, b, 0))
#endif
