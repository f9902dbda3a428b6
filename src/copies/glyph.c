/* The rule for glyphs: a copy has the ink where the alpha is opaque, and something else around it.
 *
 * On a plain ground every cell is a blend of ink and ground, so the window's coverage is known and
 * is tested like any drawn figure. On a busy ground, ink can be found missing but not found extra,
 * because the ground may have that colour too. */
#include "copies/rules.h"
#include "match/mask.h"

/* In levels. Colours this close are one, given the noise of JPEG. */
#define SAME_COLOUR 24.0F

/* Shares of the clear cells: those that have the ground's colour on a plain ground, and those along
 * the outline that differ from the ink on a busy one. */
#define PLAIN_SHARE 0.7F
#define OUTLINE_SHARE 0.8F

/* On a busy ground, a shift or JPEG weakens all of the ink alike, down to LEAST_STRENGTH. Beyond
 * that, no more than MISSING_INK of full coverage may be missing at one place. */
#define LEAST_STRENGTH 0.65F
#define MISSING_INK 0.3F

typedef struct colour {
    float levels[PXH_MAX_CHANNELS];
} colour;

typedef struct glyph_window {
    const pxi_window *window;
    const pxi_raster *raster;
    int64_t channels;
    const float *alpha;
    float *soft;         /* the alpha as it may look between pixels */
    float *core, *clear; /* weights of the cells that are most nearly ink, and of those with none */
} glyph_window;

static colour colour_at(const glyph_window *glyph, int32_t cell)
{
    colour seen = {{0}};
    for (int64_t c = 0; c < glyph->channels; c++)
        seen.levels[c] = glyph->window->channels[c * glyph->raster->size + cell];
    return seen;
}

static colour blend(colour ground, colour ink, float coverage)
{
    for (int c = 0; c < PXH_MAX_CHANNELS; c++)
        ground.levels[c] += coverage * (ink.levels[c] - ground.levels[c]);
    return ground;
}

static float distance(colour a, colour b)
{
    float greatest = 0;
    for (int c = 0; c < PXH_MAX_CHANNELS; c++) {
        const float apart = fabsf(a.levels[c] - b.levels[c]);
        greatest = apart > greatest ? apart : greatest;
    }
    return greatest;
}

/* Of the blend that is nearest to `seen`. */
static float coverage_of(colour seen, colour ground, colour ink)
{
    float along = 0, length = 1e-6F;
    for (int c = 0; c < PXH_MAX_CHANNELS; c++) {
        along += (seen.levels[c] - ground.levels[c]) * (ink.levels[c] - ground.levels[c]);
        length += (ink.levels[c] - ground.levels[c]) * (ink.levels[c] - ground.levels[c]);
    }
    return along / length;
}

static colour ink_of(const pxi_reference *reference)
{
    colour ink = {{0}};
    for (int64_t c = 0; c < reference->templ->channels; c++)
        ink.levels[c] = reference->appearance.ink.colour[c];
    return ink;
}

static colour median_colour(const glyph_window *glyph, const float *counts)
{
    colour median = {{0}};
    for (int64_t c = 0; c < glyph->channels; c++) {
        const float *plane = glyph->window->channels + c * glyph->raster->size;
        int32_t histogram[256] = {0}, total = 0, level = 0;
        for (int32_t i = 0; i < glyph->raster->size; i++) {
            if (counts[i] > 0) {
                histogram[pxi_level_byte(plane[i])]++;
                total++;
            }
        }
        for (int32_t below = histogram[0]; 2 * below < total;)
            below += histogram[++level];
        median.levels[c] = (float)level;
    }
    return median;
}

/* Returns the mean of `soft` over the core, from 0 to 1, which is the least coverage that a copy
 * has there. */
static float sort_cells(const glyph_window *glyph)
{
    const pxi_window *window = glyph->window;
    const pxi_raster *raster = glyph->raster;
    window->kernels->blur(raster, glyph->alpha, 1, window->work, glyph->soft);
    for (int32_t i = 0; i < raster->size; i++) {
        glyph->core[i] =
            window->weights[i] > 0 && glyph->alpha[i] > 0.88F * window->reference->range
                ? glyph->soft[i]
                : 0;
        glyph->clear[i] = window->weights[i] > 0 && glyph->alpha[i] < 8 && glyph->soft[i] < 48;
    }
    const float deepest = window->kernels->find_worst(raster, glyph->core).value;
    for (int32_t i = 0; i < raster->size; i++)
        glyph->core[i] = glyph->core[i] > 0.8F * deepest;
    const pxi_plane_sums sums = window->kernels->sum(raster, glyph->core, glyph->soft, glyph->soft);
    return sums.weight > 0 ? (float)(sums.a / sums.weight / 255) : 0;
}

static float luma_of(colour whole, int64_t channels)
{
    return 0.25F * (whole.levels[0] + whole.levels[channels - 1]) +
           0.5F * whole.levels[pxi_middle_channel(channels)];
}

static colour chroma_of(colour whole, int64_t channels)
{
    const float luma = luma_of(whole, channels);
    for (int64_t c = 0; c < channels; c++)
        whole.levels[c] -= luma;
    return whole;
}

/* Whether `seen` is `ink` over the ground, with at least that coverage. The ground under the ink is
 * not known, so the less it is covered the more the blend may differ. */
static bool is_blend(colour seen, colour ground, colour ink, float least_coverage)
{
    const float coverage = fminf(fmaxf(coverage_of(seen, ground, ink), least_coverage), 1);
    return distance(seen, blend(ground, ink, coverage)) <= SAME_COLOUR * (2 - coverage);
}

/* JPEG halves the resolution of chroma, so a thin stroke keeps less of that than of its luma. */
static bool has_hue(colour seen, colour ground, colour ink, int64_t channels, float least_coverage)
{
    return is_blend(chroma_of(seen, channels), chroma_of(ground, channels),
                    chroma_of(ink, channels), least_coverage * least_coverage * least_coverage);
}

static bool has_brightness(colour seen, colour ground, colour ink, int64_t channels,
                           float least_coverage)
{
    return is_blend((colour){{luma_of(seen, channels)}}, (colour){{luma_of(ground, channels)}},
                    (colour){{luma_of(ink, channels)}}, least_coverage);
}

/* Writes the coverage from 0 to 255, and returns whether the ground is plain. */
static bool measure_coverage(const glyph_window *glyph, colour ground, colour ink, float *coverage)
{
    const float same = fminf(SAME_COLOUR, distance(ground, ink) / 4);
    int32_t clear = 0, plain = 0, blends = 0;
    for (int32_t i = 0; i < glyph->raster->size; i++) {
        coverage[i] = 0;
        if (glyph->window->weights[i] == 0)
            continue;
        const colour seen = colour_at(glyph, i);
        const float share = coverage_of(seen, ground, ink);
        coverage[i] = 255 * share;
        if (glyph->clear[i] > 0) {
            clear++;
            plain += distance(seen, ground) <= same;
            blends += distance(seen, blend(ground, ink,
                                           share < 0   ? 0
                                           : share > 1 ? 1
                                                       : share)) <= same;
        }
    }
    return (float)plain >= PLAIN_SHARE * (float)clear && 50 * blends >= 49 * clear;
}

static pxi_verdict judge_on_busy_ground(const glyph_window *glyph, colour ink)
{
    const pxi_window *window = glyph->window;
    const pxi_raster *raster = glyph->raster;
    float *work = window->work, *apart = work + raster->size, *near = apart + raster->size;
    float *reach = near + raster->size, *errors = reach + raster->size;
    for (int32_t i = 0; i < raster->size; i++) {
        apart[i] = window->weights[i] > 0 ? distance(colour_at(glyph, i), ink) : 0;
        near[i] = apart[i] * glyph->clear[i];
    }
    window->kernels->blur(raster, glyph->alpha, 2, work, errors);
    int32_t outline = 0, visible = 0;
    for (int32_t i = 0; i < raster->size; i++) {
        const bool is_outline = glyph->clear[i] > 0 && errors[i] > 12;
        outline += is_outline;
        visible += is_outline && apart[i] > SAME_COLOUR / 2;
    }
    window->kernels->blur(raster, near, 3, work, near);
    window->kernels->blur(raster, glyph->clear, 3, work, reach);
    for (int32_t i = 0; i < raster->size; i++) {
        /* The ground under the ink is taken to be as far from it as the clear cells nearby. */
        const float ground = (near[i] + 128e-3F) / (reach[i] + 1e-3F);
        const float coverage = 255 - 255 * apart[i] / (ground > SAME_COLOUR ? ground : SAME_COLOUR);
        apart[i] = window->weights[i] == 0 ? glyph->alpha[i] : coverage > 0 ? coverage : 0;
    }
    window->kernels->blur(raster, apart, 1, work, apart);
    const pxi_plane_sums sums = window->kernels->sum(raster, glyph->soft, glyph->soft, apart);
    const float strength = fminf(fmaxf((float)(sums.b / sums.a), LEAST_STRENGTH), 1);
    for (int32_t i = 0; i < raster->size; i++)
        errors[i] = (glyph->soft[i] - apart[i] / strength) * window->weights[i] / 255;
    window->kernels->blur(raster, errors, 1, work, errors);
    const pxi_worst worst = window->kernels->find_worst(raster, errors);
    if (outline == 0 || (float)visible < OUTLINE_SHARE * (float)outline)
        return (pxi_verdict){PXH_FLAW_DETAIL, 1 - (float)visible / (float)pxi_max(outline, 1),
                             worst.cell};
    return (pxi_verdict){worst.value > MISSING_INK ? PXH_FLAW_DETAIL : PXH_FLAW_NONE, worst.value,
                         worst.cell};
}

pxi_verdict pxi_judge_glyph(const pxi_window *window)
{
    const pxi_reference *reference = window->reference;
    const pxi_raster *raster = &reference->raster;
    float *spare = window->work + PXI_DETAIL_PLANES * raster->size;
    const glyph_window glyph = {window,
                                raster,
                                reference->templ->channels,
                                reference->figure,
                                spare,
                                spare + raster->size,
                                spare + 2 * raster->size};
    const float least_coverage = sort_cells(&glyph);
    const colour seen = median_colour(&glyph, glyph.core),
                 ground = median_colour(&glyph, glyph.clear);
    const int32_t middle = pxi_middle_cell(raster);
    colour ink = ink_of(reference);
    if (distance(seen, ground) < SAME_COLOUR / 2)
        return (pxi_verdict){PXH_FLAW_CONTRAST, 1, middle};
    const bool is_any_ink = reference->templ->options.polarity == PXH_POLARITY_EITHER;
    const bool is_hue = has_hue(seen, ground, ink, glyph.channels, least_coverage);
    if (!is_hue || !has_brightness(seen, ground, ink, glyph.channels, least_coverage)) {
        if (!is_any_ink && !(is_hue && pxi_ink_is_neutral(reference)))
            return (pxi_verdict){PXH_FLAW_COLOUR, fminf(distance(seen, ink) / 255, 1), middle};
        ink = seen;
    }
    float *coverage = glyph.core;
    if (measure_coverage(&glyph, ground, ink, coverage))
        return pxi_judge_detail(window, coverage, pxi_fit_exposure(window, coverage));
    return judge_on_busy_ground(&glyph, ink);
}

double pxi_difference_from_ink(const pxi_window *window)
{
    const pxi_reference *reference = window->reference;
    const int32_t size = reference->raster.size;
    double squares = 0, count = 0;
    for (int64_t c = 0; c < reference->templ->channels; c++) {
        for (int32_t i = 0; i < size; i++) {
            if (window->weights[i] > 0 &&
                reference->figure[i] >= PXI_OPAQUE_SHARE * reference->range) {
                const double apart =
                    window->channels[c * size + i] - (float)reference->appearance.ink.colour[c];
                squares += apart * apart;
                count++;
            }
        }
    }
    return count > 0 ? sqrt(squares / count) : 0;
}
