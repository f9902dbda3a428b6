#include "oracle.h"

#include <stdlib.h>

typedef struct sums {
    long double wt, ww, tt, centred_wt, centred_ww, centred_tt, differences, count;
} sums;

static bool counts(const oracle_problem *problem, int64_t x, int64_t y)
{
    return !problem->mask || get_sample(problem->mask, x, y, 0) != 0;
}

/* Means are taken about a sample, so that a flat window's deviations are exactly 0. */
static void add_channel(const oracle_problem *problem, int64_t left, int64_t top, int64_t c,
                        sums *total)
{
    const int64_t width = problem->templ->width, area = width * problem->templ->height;
    long double w_base = 0, t_base = 0, w_mean = 0, t_mean = 0, count = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t i = 0; i < area; i++) {
            if (!counts(problem, i % width, i / width))
                continue;
            const long double w = get_sample(problem->image, left + i % width, top + i / width, c);
            const long double t = get_sample(problem->templ, i % width, i / width, c);
            if (pass == 0) {
                w_base = count == 0 ? w : w_base;
                t_base = count == 0 ? t : t_base;
                w_mean += w - w_base;
                t_mean += t - t_base;
                count++;
                continue;
            }
            const long double w_centred = w - w_base - w_mean / count;
            const long double t_centred = t - t_base - t_mean / count;
            total->wt += w * t;
            total->ww += w * w;
            total->tt += t * t;
            total->centred_wt += w_centred * t_centred;
            total->centred_ww += w_centred * w_centred;
            total->centred_tt += t_centred * t_centred;
            total->differences += (w - t) * (w - t);
            total->count++;
        }
    }
}

static long double ratio(const sums *total, long double top, long double bottom, double perfect,
                         double otherwise)
{
    return total->differences == 0 ? perfect : bottom > 0 ? top / sqrtl(bottom) : otherwise;
}

oracle_score oracle_score_at(const oracle_problem *problem, int64_t x, int64_t y)
{
    sums total = {0};
    for (int64_t c = 0; c < problem->templ->channels; c++)
        add_channel(problem, x, y, c, &total);
    if (!isfinite(total.differences))
        return (oracle_score){NAN, NAN, NAN};
    const long double centred = total.centred_ww * total.centred_tt, plain = total.ww * total.tt;
    const long double values[] = {
        [PXH_ZNCC] = ratio(&total, total.centred_wt, centred, 1, 0),
        [PXH_NCC] = ratio(&total, total.wt, plain, 1, 0),
        [PXH_CCOEFF] = total.centred_wt,
        [PXH_CCORR] = total.wt,
        [PXH_SSD] = total.differences,
        [PXH_SSD_NORMED] = ratio(&total, total.differences, plain, 0, INFINITY),
    };
    const long double sizes[] = {
        [PXH_ZNCC] = 1,
        [PXH_NCC] = 1,
        [PXH_CCOEFF] = sqrtl(centred),
        [PXH_CCORR] = sqrtl(plain),
        [PXH_SSD] = 0,
        [PXH_SSD_NORMED] = 0,
    };
    return (oracle_score){(double)values[problem->method],
                          (double)sqrtl(total.differences / total.count),
                          (double)sizes[problem->method]};
}

/* Scores here are turned so that higher is better. */
static int compare(const void *first, const void *second)
{
    const pxh_hit *a = first, *b = second;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->difference != b->difference)
        return a->difference < b->difference ? -1 : 1;
    return (int)(a->y != b->y ? a->y - b->y : a->x - b->x);
}

static bool is_peak(const pxh_hit *all, int64_t columns, int64_t rows, int64_t i)
{
    for (int64_t y = i / columns - 1; y <= i / columns + 1; y++)
        for (int64_t x = i % columns - 1; x <= i % columns + 1; x++)
            if (x >= 0 && x < columns && y >= 0 && y < rows &&
                all[y * columns + x].score > all[i].score)
                return false;
    return !isnan(all[i].score);
}

static double intersection_over_union(const pxh_hit *a, const pxh_hit *b)
{
    const double shared = fmax(0, (double)(a->width - llabs(a->x - b->x))) *
                          fmax(0, (double)(a->height - llabs(a->y - b->y)));
    return shared / ((double)(2 * a->width * a->height) - shared);
}

size_t oracle_select(pxh_hit *all, int64_t columns, int64_t rows, bool lower_is_better,
                     const pxh_find_options *options)
{
    const double sign = lower_is_better ? -1 : 1;
    pxh_hit *candidates = malloc(sizeof *all * (size_t)(columns * rows));
    assert_non_null(candidates);
    size_t count = 0, kept = 0;
    for (int64_t i = 0; i < columns * rows; i++)
        all[i].score *= sign;
    for (int64_t i = 0; i < columns * rows; i++)
        if (is_peak(all, columns, rows, i) &&
            (!options->threshold || all[i].score >= sign * *options->threshold) &&
            (!options->tolerance || all[i].difference <= *options->tolerance))
            candidates[count++] = all[i];
    qsort(candidates, count, sizeof *candidates, compare);
    for (size_t i = 0; i < count && (!options->limit || kept < (size_t)options->limit); i++) {
        size_t other = 0;
        while (other < kept &&
               intersection_over_union(&all[other], &candidates[i]) <= options->overlap)
            other++;
        if (other == kept) {
            all[kept] = candidates[i];
            all[kept++].score *= sign;
        }
    }
    free(candidates);
    return kept;
}
