/* Searching a tile of offsets for a window, by direct sums. The patch is the window's pixels in the
 * first frame, and the area is all that it meets in the second. Both pass through shared memory in
 * square pieces. */
#include "cuda/motion/kernels/motion.h"
#include "cuda/motion/kernels/tiles.cuh"
#include "motion/peak.h"

constexpr int SIDE = PXI_SEARCH_TILE_SIDE, RUN = PXI_SEARCH_RUN, PIECE = 32;

/* Odd, so that the four rows of offsets in a warp share no bank. */
constexpr int AREA_PITCH = PIECE + SIDE + 1, SURFACE_PITCH = SIDE + 2;

struct centring {
    float mean, variance;
};

/* Of the samples that are there. The variance is their sum of squares about the mean. */
PXI_DEVICE centring describe(const pxi_frame &frame, int colour, pxh_rect rect)
{
    const float pivot =
        pxi_square_pivot(&frame, colour, rect.x, rect.y, pxi_min(rect.width, rect.height));
    float count = 0, sum = 0, squares = 0;
    visit_samples(frame, colour, rect, [&](int, int, float sample) {
        const float value = pxi_zero_missing(sample - pivot);
        count += pxi_count_present(sample);
        sum += value;
        squares = fmaf(value, value, squares);
    });
    count = fmaxf(pxi_block_sum(count), 1);
    sum = pxi_block_sum(sum);
    return {pivot + sum / count, pxi_block_sum(squares) - sum * (sum / count)};
}

PXI_DEVICE void read_centred(const pxi_frame &frame, int colour, pxh_rect rect, float mean,
                             float *to, int pitch)
{
    visit_samples(frame, colour, rect, [&](int x, int y, float sample) {
        to[y * pitch + x] = pxi_zero_missing(sample - mean);
    });
}

/* Over the window at each of a thread's offsets. */
struct run_sums {
    float products[RUN], sums[RUN], squares[RUN];
};

/* Only the first offset's samples are summed one by one. The others differ at the row's ends. */
PXI_DEVICE void add_row(const float *patch, const float *area, int width, run_sums &totals)
{
    float sum = 0, squares = 0, samples[RUN] = {};
    for (int i = 1; i < RUN; i++)
        samples[i] = area[i - 1];
#pragma unroll 4
    for (int x = 0; x < width; x++) {
        for (int i = 0; i < RUN; i++) {
            samples[i] = i + 1 < RUN ? samples[(i + 1) % RUN] : area[x + i];
            totals.products[i] = fmaf(samples[i], patch[x], totals.products[i]);
        }
        sum += samples[0];
        squares = fmaf(samples[0], samples[0], squares);
    }
    for (int i = 0; i < RUN; i++) {
        if (i > 0) {
            sum += samples[i] - area[i - 1];
            squares = fmaf(samples[i] - area[i - 1], samples[i] + area[i - 1], squares);
        }
        totals.sums[i] += sum;
        totals.squares[i] += squares;
    }
}

PXI_DEVICE pxi_peaks merge_block(pxi_peaks peaks)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        const auto other = [&](float own) {
            return __shfl_xor_sync(PXI_WHOLE_WARP, own, distance);
        };
        peaks = pxi_merge_peaks(
            peaks, {other(peaks.dx), other(peaks.dy), other(peaks.height), other(peaks.rival)});
    }
    return pxi_fold_warps(peaks, [](pxi_peaks a, pxi_peaks b) { return pxi_merge_peaks(a, b); });
}

PXI_KERNEL(motion_search, pxi_window_search_arguments, job, PXI_SEARCH_THREADS)
{
    __shared__ float patch[PIECE * PIECE], area[(PIECE + SIDE) * AREA_PITCH];
    __shared__ float surface[SURFACE_PITCH * SURFACE_PITCH];
    const pxi_search_tile tile = job.tiles[blockIdx.x];
    const int window = job.pair.window;
    const int column = (int)threadIdx.x % (SIDE / RUN) * RUN, row = (int)threadIdx.x / (SIDE / RUN);
    const bool has_offsets = column < tile.columns && row < tile.rows;
    const auto area_of = [&](pxh_rect piece) {
        return pxi_rect(piece.x + tile.left, piece.y + tile.top, piece.width + tile.columns - 1,
                        piece.height + tile.rows - 1);
    };
    const pxh_rect whole = pxi_rect(tile.x, tile.y, window, window), whole_area = area_of(whole);
    const float pixels = (float)window * (float)window;
    float covariances[RUN] = {}, variances[RUN] = {}, patch_variance = 0, area_variance = 0;
    for (int colour = 0; colour < job.pair.before.source.image.channels; colour++) {
        const centring first = describe(job.pair.before, colour, whole);
        if (first.variance <= 0)
            continue;
        const centring second = describe(job.pair.after, colour, whole_area);
        patch_variance += first.variance;
        area_variance += second.variance;
        run_sums totals = {};
        for (int top = 0; top < window; top += PIECE)
            for (int left = 0; left < window; left += PIECE) {
                const int width = min(PIECE, window - left), height = min(PIECE, window - top);
                const pxh_rect piece = pxi_rect(tile.x + left, tile.y + top, width, height);
                read_centred(job.pair.before, colour, piece, first.mean, patch, PIECE);
                read_centred(job.pair.after, colour, area_of(piece), second.mean, area, AREA_PITCH);
                __syncthreads();
                for (int y = 0; y < height && has_offsets; y++)
                    add_row(patch + y * PIECE, area + (row + y) * AREA_PITCH + column, width,
                            totals);
                __syncthreads();
            }
        for (int i = 0; i < RUN; i++) {
            covariances[i] += totals.products[i];
            variances[i] += totals.squares[i] - totals.sums[i] * (totals.sums[i] / pixels);
        }
    }

    for (int i = (int)threadIdx.x; i < SURFACE_PITCH * SURFACE_PITCH; i += PXI_SEARCH_THREADS)
        surface[i] = PXI_UNSCORED;
    __syncthreads();
    const float least = pxi_least_variance(area_variance, window, whole_area);
    const int count = has_offsets && area_variance > 0 ? min(RUN, tile.columns - column) : 0;
    float *scores = surface + (row + 1) * SURFACE_PITCH + column + 1;
    for (int i = 0; i < RUN; i++)
        if (i < count)
            scores[i] = pxi_offset_score(covariances[i], variances[i], least, patch_variance);
    __syncthreads();
    pxi_peaks peaks = pxi_no_peaks();
    for (int i = 0; i < count; i++)
        if (pxi_tile_owns(&tile, column + i, row) &&
            pxi_is_local_maximum(scores + i, SURFACE_PITCH))
            peaks = pxi_merge_peaks(peaks, pxi_peak_at(scores + i, SURFACE_PITCH,
                                                       tile.left + column + i, tile.top + row));
    peaks = merge_block(peaks);
    if (threadIdx.x == 0)
        job.peaks[blockIdx.x] = peaks;
}
