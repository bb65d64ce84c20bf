/* Put before the source of ROCm's and CUDA's kernels, this lets clang build it for grid.c.
 *
 * The matrix instructions follow the layouts that their vendors publish: AMD's Matrix Instruction
 * Calculator, and the PTX manual. */

extern "C" unsigned grid_thread, grid_group[2];
extern "C" void grid_barrier();

#define device unused
#define shared unused
#define global used
#define launch_bounds(...) used
#define amdgpu_flat_work_group_size(...) used

#define __nvvm_read_ptx_sreg_tid_x() grid_thread
#define __nvvm_read_ptx_sreg_ctaid_x() grid_group[0]
#define __nvvm_read_ptx_sreg_ctaid_y() grid_group[1]
#define __nvvm_ex2_approx_ftz_f __builtin_exp2f
#define __syncthreads grid_barrier
#define __builtin_amdgcn_workitem_id_x() grid_thread
#define __builtin_amdgcn_workgroup_id_x() grid_group[0]
#define __builtin_amdgcn_workgroup_id_y() grid_group[1]
#define __builtin_amdgcn_fence(order, scope) (void)0
#define __builtin_amdgcn_s_barrier grid_barrier

static inline int dp4a(int sum, int a, int b)
{
    for (int shift = 0; shift < 32; shift += 8)
        sum += (signed char)(a >> shift) * (signed char)(b >> shift);
    return sum;
}

#define __builtin_amdgcn_sdot4(a, b, sum, clamps) dp4a(sum, a, b)
#define __builtin_amdgcn_sudot4(a_signed, a, b_signed, b, sum, clamps) dp4a(sum, a, b)

#if MATRIX
#if INT8
typedef signed char stored;
#elif FP16
typedef __fp16 stored;
#elif BF16
struct stored {
    unsigned short bits;
    operator float() const
    {
        return __builtin_bit_cast(float, (unsigned)bits << 16);
    }
};
#else
typedef float stored;
#endif

/* What a lane has put in, of each operand. */
struct registers {
    float a[32], b[32];
};

template <class Piece> static void unpack_piece(float *values, const Piece &piece)
{
    stored elements[sizeof(Piece) / sizeof(stored)];
    __builtin_memcpy(elements, &piece, sizeof piece);
    for (const stored &element : elements)
        *values++ = (float)element;
}

/* Waits for the other lanes, and returns the wave's. Two sets take turns, since a lane may be at
 * the next instruction while others still read this one's. */
template <class A, class B> static const registers *gather(unsigned wave, const A &a, const B &b)
{
    static registers sets[2][256];
    static unsigned turns[256];
    registers *set = sets[turns[grid_thread]++ % 2];
    unpack_piece(set[grid_thread].a, a);
    unpack_piece(set[grid_thread].b, b);
    grid_barrier();
    return set + grid_thread / wave * wave;
}

/* A 16 x 16 product whose depth is spread over `holders` sets of 16 lanes. Row `i` of the result is
 * in the register and the set of lanes that `row_of` inverts. */
template <class Piece, class Sums, class Row>
static Sums amd_product(unsigned wave, unsigned holders, Piece a, Piece b, Sums sums, Row row_of)
{
    const registers *lanes = gather(wave, a, b);
    const unsigned lane = grid_thread % wave;
    /* Where operands are held twice, each set of lanes uses its own copy. */
    const unsigned own = holders * 16 < wave ? lane / 16 * 16 : 0;
    for (unsigned nth = 0; nth < 256 / wave; nth++)
        for (unsigned first = own; first < own + holders * 16; first += 16)
            for (unsigned k = 0; k < sizeof a / sizeof(stored); k++)
                sums[nth] += (decltype(+sums[0]))(lanes[first + row_of(lane / 16, nth)].a[k] *
                                                  lanes[first + lane % 16].b[k]);
    return sums;
}

#define MFMA(a, b, c, ...)                                                                         \
    amd_product(64, 4, a, b, c, [](unsigned set, unsigned nth) { return 4 * set + nth; })
#define WMMA_11(a, b, c)                                                                           \
    amd_product(32, 1, a, b, c, [](unsigned set, unsigned nth) { return set + 2 * nth; })
#define WMMA_12(a, b, c)                                                                           \
    amd_product(32, 2, a, b, c, [](unsigned set, unsigned nth) { return 8 * set + nth; })

#define __builtin_amdgcn_mfma_f32_16x16x4f32 MFMA
#define __builtin_amdgcn_mfma_f32_16x16x16f16 MFMA
#define __builtin_amdgcn_mfma_f32_16x16x8bf16 MFMA
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k MFMA
#define __builtin_amdgcn_mfma_i32_16x16x16i8 MFMA
#define __builtin_amdgcn_mfma_i32_16x16x32_i8 MFMA
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 WMMA_11
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 WMMA_11
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(s, a, t, b, c, clamps) WMMA_11(a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 WMMA_12
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12 WMMA_12
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(s, a, t, b, c, clamps) WMMA_12(a, b, c)

/* In place of kernels/vendor/ptx.cu. Four lanes hold a row and the one 8 below it, or a column. */
template <class Sums, class Words> static Sums mma(Sums sums, Words top, Words bottom, Words right)
{
    const Words rows[] = {top, bottom};
    const registers *lanes = gather(32, rows, right);
    const unsigned lane = grid_thread % 32, depth = sizeof right / sizeof(stored);
    for (unsigned nth = 0; nth < 4; nth++)
        for (unsigned holder = 0; holder < 4; holder++)
            for (unsigned k = 0; k < depth; k++)
                sums[nth] +=
                    (decltype(+sums[0]))(lanes[lane / 4 * 4 + holder].a[nth / 2 * depth + k] *
                                         lanes[(lane % 4 * 2 + nth % 2) * 4 + holder].b[k]);
    return sums;
}

template <class Unit> static void copy_async(Unit *to, const Unit *from)
{
    *to = *from;
}

#define commit_copies() (void)0
#define await_all_copies_but_one() (void)0
#define await_sums(sums) (void)0

/* A warp has 16 of the 64 rows, and within each 8 columns its lanes lie as they do for `mma`. */
template <class Sum, class Unit>
static void multiply_lines(Sum (&sums)[128], const Unit *rows, const Unit *columns)
{
    const unsigned warp = grid_thread % 128 / 32, lane = grid_thread % 32;
    for (unsigned nth = 0; nth < 128; nth++) {
        const unsigned row = warp * 16 + lane / 4 + nth / 2 % 2 * 8;
        const unsigned column = nth / 4 * 8 + lane % 4 * 2 + nth % 2;
        for (unsigned unit = 0; unit < 8; unit++) {
            registers own;
            unpack_piece(own.a, rows[row * 8 + (unit ^ row % 8)]);
            unpack_piece(own.b, columns[column * 8 + (unit ^ column % 8)]);
            for (unsigned k = 0; k < sizeof(Unit) / sizeof(stored); k++)
                sums[nth] += (Sum)(own.a[k] * own.b[k]);
        }
    }
}
#endif
