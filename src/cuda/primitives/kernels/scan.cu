/* Running sums along rows: of integers, of reals, and of angles. */
#include "cuda/primitives/kernels/scan.h"
#include "cuda/primitives/kernels/values.cuh"
#include "primitives/turns.h"

/* Each kind of scan says how to read, add, carry along and write its values. */

struct integers {
    using Value = uint64_t;
    using Result = uint64_t;
    static constexpr int FIRST = 0; /* elements before this one count as 0 */

    template <typename Locate>
    PXI_DEVICE void read(pxh_type type, Locate locate, Value (&values)[PXI_SCAN_LANE_STEP])
    {
        pxi_read_values(type, locate, values);
    }
    PXI_DEVICE Value add(Value a, Value b)
    {
        return a + b;
    }
    PXI_DEVICE Result result(const pxi_row_scan_arguments &, Value sum)
    {
        return sum;
    }
};

struct reals {
    using Value = double;
    using Result = double;
    static constexpr int FIRST = 0;

    template <typename Locate>
    PXI_DEVICE void read(pxh_type type, Locate locate, Value (&values)[PXI_SCAN_LANE_STEP])
    {
        if (type == PXH_FLOAT32)
            pxi_read_as<float>(locate, values);
        else
            pxi_read_as<double>(locate, values);
    }
    PXI_DEVICE Value add(Value a, Value b)
    {
        return a + b;
    }
    PXI_DEVICE Result result(const pxi_row_scan_arguments &, Value sum)
    {
        return sum;
    }
};

struct turns : integers {
    template <typename Locate>
    PXI_DEVICE void read(pxh_type, Locate locate, Value (&values)[PXI_SCAN_LANE_STEP])
    {
        pxi_read_as<uint64_t>(locate, values);
    }
    PXI_DEVICE Value add(Value a, Value b)
    {
        return pxi_add_turns(a, b);
    }
};

template <typename Real> struct angles : turns {
    using Result = pxi_pack<Real, 2>;
    static constexpr int FIRST = 1;

    template <typename Locate>
    PXI_DEVICE void read(pxh_type, Locate locate, Value (&values)[PXI_SCAN_LANE_STEP])
    {
        Real radians[PXI_SCAN_LANE_STEP];
        pxi_read_as<Real>(locate, radians);
        bool are_ordinary = true;
#pragma unroll
        for (int i = 0; i < PXI_SCAN_LANE_STEP; i++) {
            are_ordinary &= radians[i] < (Real)PXI_ORDINARY_ANGLE_LIMIT &&
                            radians[i] > -(Real)PXI_ORDINARY_ANGLE_LIMIT;
            values[i] = pxi_ordinary_turn(radians[i], sizeof(Real) == 4);
        }
        if (are_ordinary)
            return;
            /* The arrays rotate, so that the long way is compiled once and they stay in registers.
             */
#pragma unroll 1
        for (int done = 0; done < PXI_SCAN_LANE_STEP; done++) {
            const Value turn = pxi_turn_of(radians[0]);
#pragma unroll
            for (int i = 1; i < PXI_SCAN_LANE_STEP; i++) {
                radians[i - 1] = radians[i];
                values[i - 1] = values[i];
            }
            values[PXI_SCAN_LANE_STEP - 1] = turn;
        }
    }

    PXI_DEVICE Result result(const pxi_row_scan_arguments &job, Value turn)
    {
        Real real = 0, imaginary = 0;
        if constexpr (sizeof(Real) == 4) {
            /* The hardware's sine is within 2^-21 on this range. */
            const float radians = (float)(int32_t)(turn >> 32) * (float)(PXI_TWO_PI * 0x1p-32);
            __sincosf(turn & PXI_NOT_A_TURN ? NAN : radians, &imaginary, &real);
        } else {
            pxi_double_phasor(turn, &real, &imaginary);
        }
        const Real start_real = (Real)job.start_real, start_imaginary = (Real)job.start_imaginary;
        return {{fma(start_real, real, -start_imaginary * imaginary),
                 fma(start_real, imaginary, start_imaginary * real)}};
    }
};

/* Turns the group's pairs into running sums from `carry`. */
template <typename Kind, typename Value>
PXI_DEVICE void scan_pairs(int lane, int lanes, Value carry, Value &first, Value &second)
{
    Value through = Kind::add(first, second);
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        const Value lower =
            distance < lanes ? __shfl_up_sync(PXI_WHOLE_WARP, through, distance) : 0;
        if (lane >= distance)
            through = Kind::add(through, lower);
    }
    second = Kind::add(through, carry);
    const Value before = __shfl_up_sync(PXI_WHOLE_WARP, second, 1);
    first = Kind::add(first, lane ? before : carry);
}

template <typename Result>
PXI_DEVICE void write_pair(char *at, int64_t stride, int count, Result first, Result second)
{
    const bool as_one = sizeof(Result) == 8 && count > 1 && stride == 8 && (uintptr_t)at % 16 == 0;
    if constexpr (sizeof(Result) == 8) {
        if (as_one)
            pxi_stream_out((pxi_pack<Result, 2> *)at, (pxi_pack<Result, 2>{{first, second}}));
    }
    if (count > 0 && !as_one)
        *(Result *)at = first;
    if (count > 1 && !as_one)
        *(Result *)(at + stride) = second;
}

/* If INPUT_SIZE is not 0, a whole warp takes each line, whose elements are contiguous and have that
 * size. */
template <typename Kind, int INPUT_SIZE> PXI_DEVICE void scan(const pxi_row_scan_arguments &job)
{
    using Value = typename Kind::Value;
    const pxh_image &input = job.input, &output = job.output;
    const int64_t from_stride = INPUT_SIZE ? INPUT_SIZE : input.pixel_stride;
    const int64_t to_stride = INPUT_SIZE ? sizeof(typename Kind::Result) : output.pixel_stride;
    const int lanes = INPUT_SIZE ? 32 : 1 << job.group_bits, lane = pxi_lane() & (lanes - 1);
    int64_t y = pxi_global_thread() >> job.group_bits;
    const int64_t channel = pxi_split_off(y, input.channels);
    const int64_t segment = pxi_split_off(y, job.segments);
    const int64_t first = segment * job.segment_length + 2 * lane;
    const int64_t end =
        y < input.height ? pxi_min(input.width, (segment + 1) * job.segment_length) : 0;
    const int64_t index = (y * input.channels + channel) * job.segments + segment;
    pxi_await_previous_kernel();

    /* A real sum is `base` plus a small `carry`, which takes what rounding drops. */
    Value base = 0, carry = 0;
    if (output.data && segment > 0 && end > 0)
        carry = ((const Value *)job.totals)[index - 1];
    for (int64_t done = 0; done < job.segment_length; done += lanes * PXI_SCAN_LANE_STEP) {
        const int64_t x = first + done;
        const int left = (int)pxi_max(0, pxi_min(end - x, 32 * PXI_SCAN_LANE_STEP));
        const char *from = pxi_pixel_at(&input, x, y) + channel * input.channel_stride;
        Value values[PXI_SCAN_LANE_STEP];
        Kind::read(
            input.type,
            [&](int i, const char *&at) {
                const int offset = i / 2 * 2 * lanes + i % 2;
                at = from + offset * from_stride;
                return offset < left && (i > 0 || x >= Kind::FIRST);
            },
            values);
        if constexpr (pxi_is_real<Value>) {
            const pxi_long_sum sum = pxi_long_sum_of(base, carry);
            base = sum.high;
            carry = sum.low;
        }
#pragma unroll
        for (int i = 0; i < PXI_SCAN_LANE_STEP; i += 2) {
            scan_pairs<Kind>(lane, 32, carry, values[i], values[i + 1]);
            carry = __shfl_sync(PXI_WHOLE_WARP, values[i + 1], pxi_lane() | (lanes - 1));
        }
        if (!output.data)
            continue;
        char *to = pxi_pixel_at(&output, x, y) + channel * output.channel_stride;
#pragma unroll
        for (int i = 0; i < PXI_SCAN_LANE_STEP; i += 2)
            write_pair(to + i * lanes * to_stride, to_stride, left - i * lanes,
                       Kind::result(job, base + values[i]),
                       Kind::result(job, base + values[i + 1]));
    }
    if (!output.data && lane == 0 && end > 0)
        ((Value *)job.totals)[index] = base + carry;
}

/* Rows so short that one pair a lane covers them. A lane's pairs are in different rows. */
template <typename Kind> PXI_DEVICE void scan_short(const pxi_row_scan_arguments &job)
{
    const pxh_image &input = job.input, &output = job.output;
    const int lanes = 1 << job.group_bits, lane = pxi_lane() & (lanes - 1);
    const int64_t apart = pxi_divide_up(input.height, PXI_SCAN_PAIRS);
    int64_t y = pxi_global_thread() >> job.group_bits;
    const int64_t channel = pxi_split_off(y, input.channels);
    const int columns = y < apart ? (int)input.width - 2 * lane : 0;
    const char *from = pxi_pixel_at(&input, 2 * lane, y) + channel * input.channel_stride;
    char *to = pxi_pixel_at(&output, 2 * lane, y) + channel * output.channel_stride;
    pxi_await_previous_kernel();
    typename Kind::Value values[PXI_SCAN_LANE_STEP];
    Kind::read(
        input.type,
        [&](int i, const char *&at) {
            at = from + i / 2 * apart * input.row_stride + i % 2 * input.pixel_stride;
            return i % 2 < columns && y + i / 2 * apart < input.height &&
                   2 * lane + i % 2 >= Kind::FIRST;
        },
        values);
#pragma unroll
    for (int i = 0; i < PXI_SCAN_LANE_STEP; i += 2) {
        scan_pairs<Kind>(lane, lanes, typename Kind::Value(0), values[i], values[i + 1]);
        write_pair(to + i / 2 * apart * output.row_stride, output.pixel_stride,
                   y + i / 2 * apart < input.height ? columns : 0, Kind::result(job, values[i]),
                   Kind::result(job, values[i + 1]));
    }
}

#define SCAN_KERNELS(name, Kind, blocks)                                                           \
    PXI_KERNEL(scan_##name, pxi_row_scan_arguments, job, PXI_SCAN_THREADS, blocks)                 \
    {                                                                                              \
        scan<Kind, 0>(job);                                                                        \
    }                                                                                              \
    PXI_KERNEL(scan_##name##_short, pxi_row_scan_arguments, job, PXI_SCAN_THREADS)                 \
    {                                                                                              \
        scan_short<Kind>(job);                                                                     \
    }

SCAN_KERNELS(integers, integers, 8)
SCAN_KERNELS(reals, reals, 8)
SCAN_KERNELS(turns, turns, 8)
SCAN_KERNELS(single_angles, angles<float>, 4)
SCAN_KERNELS(double_angles, angles<double>, 4)

PXI_KERNEL(scan_single_angles_plain, pxi_row_scan_arguments, job, PXI_SCAN_THREADS, 6)
{
    scan<angles<float>, sizeof(float)>(job);
}
