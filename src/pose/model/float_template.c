#include "pose/model/float_template.h"

PXI_INLINE void centre_plane(pxh_type type, const pxi_pattern *pattern, int plane, double unit,
                             float *values)
{
    const pxi_scoring *scoring = &pattern->scoring;
    const double scale = scoring->scale, pivot = scoring->pivot[plane], per_unit = 1 / unit;
    const int64_t area = pattern->pixels.width * pattern->pixels.height, planes = scoring->planes;
    for (int64_t i = 0; i < area; i++)
        values[i] =
            (float)((pxi_sample(pattern->pixels.data, i * planes + plane, type) * scale - pivot) *
                    per_unit);
}

/* Leaves each of `reached` the least distance to a pixel where it was 0, in two sweeps. `origins`,
 * unless NULL, follows which pixel that is. */
static void spread_distances(int64_t width, int64_t height, float *reached, int32_t *origins)
{
    static const int steps[][2] = {{-1, 0}, {0, -1}, {-1, -1}, {1, -1}};
    for (int64_t way = 1; way >= -1; way -= 2)
        for (int64_t y = way > 0 ? 0 : height - 1; y >= 0 && y < height; y += way)
            for (int64_t x = way > 0 ? 0 : width - 1; x >= 0 && x < width; x += way)
                for (int i = 0; i < 4 && reached[y * width + x] > 0; i++) {
                    const int64_t near_x = x + way * steps[i][0], near_y = y + way * steps[i][1];
                    if (!pxi_rect_contains(pxi_rect(0, 0, width, height), near_x, near_y))
                        continue;
                    const float distance = reached[near_y * width + near_x] + (i < 2 ? 1 : 1.4142F);
                    if (distance >= reached[y * width + x])
                        continue;
                    reached[y * width + x] = distance;
                    if (origins)
                        origins[y * width + x] = origins[near_y * width + near_x];
                }
}

static pxh_status apply_mask(const uint8_t *mask, pxi_float_template *sheet)
{
    const int64_t area = sheet->width * sheet->height;
    int32_t *origins = NULL;
    PXI_TAKE(sheet->clearance, sheet->scratch, area);
    PXI_TAKE(origins, sheet->scratch, area);
    for (int64_t i = 0; i < area; i++) {
        sheet->clearance[i] = mask[i] ? 0 : INFINITY;
        origins[i] = (int32_t)i;
    }
    spread_distances(sheet->width, sheet->height, sheet->clearance, origins);
    for (int plane = 1; plane <= sheet->planes; plane++)
        for (int64_t i = 0; i < area; i++)
            sheet->values[plane][i] = sheet->values[plane][origins[i]];

    float *inward = NULL;
    PXI_TAKE(inward, sheet->scratch, area);
    for (int64_t i = 0; i < area; i++)
        inward[i] = mask[i] ? INFINITY : 0;
    spread_distances(sheet->width, sheet->height, inward, NULL);
    for (int64_t i = 0; i < area; i++)
        sheet->clearance[i] = mask[i] ? inward[i] - 0.5F : 0.5F - sheet->clearance[i];
    return PXH_OK;
}

/* The principal axis of the colours, by power iteration from the strongest channel. */
static void choose_grey(const uint8_t *mask, pxi_float_template *sheet)
{
    const int planes = sheet->planes;
    double products[PXH_MAX_CHANNELS][PXH_MAX_CHANNELS] = {{0}}, axis[PXH_MAX_CHANNELS] = {0};
    for (int64_t i = 0; i < sheet->width * sheet->height; i++)
        for (int a = 0; a < planes && (!mask || mask[i]); a++)
            for (int b = 0; b < planes; b++)
                products[a][b] += sheet->values[1 + a][i] * sheet->values[1 + b][i];
    int strongest = 0;
    for (int a = 0; a < planes; a++)
        strongest = products[a][a] > products[strongest][strongest] ? a : strongest;
    axis[strongest] = 1;
    for (int round = 0; round < 16 && products[strongest][strongest] > 0; round++) {
        double next[PXH_MAX_CHANNELS] = {0}, squares = 0;
        for (int a = 0; a < planes; a++) {
            for (int b = 0; b < planes; b++)
                next[a] += products[a][b] * axis[b];
            squares += next[a] * next[a];
        }
        for (int a = 0; a < planes; a++)
            axis[a] = next[a] / sqrt(squares);
    }
    for (int a = 0; a < planes; a++)
        sheet->grey[a] = (float)axis[a];
}

static pxh_status mix_grey(const uint8_t *mask, pxi_float_template *sheet)
{
    const int64_t area = sheet->width * sheet->height;
    choose_grey(mask, sheet);
    PXI_TAKE(sheet->values[0], sheet->scratch, area);
    memset(sheet->values[0], 0, (size_t)area * sizeof(float));
    for (int plane = 0; plane < sheet->planes; plane++)
        for (int64_t i = 0; i < area; i++)
            sheet->values[0][i] += sheet->grey[plane] * sheet->values[1 + plane][i];
    return PXH_OK;
}

pxh_status pxi_make_float_template(pxi_arena *scratch, const pxi_pattern *pattern,
                                   pxi_float_template *sheet)
{
    const pxi_scoring *scoring = &pattern->scoring;
    *sheet = (pxi_float_template){
        .scratch = scratch,
        .width = pattern->pixels.width,
        .height = pattern->pixels.height,
        .pixels = scoring->pixels,
        .planes = scoring->planes,
        .unit = scoring->variance > 0 ? sqrt(scoring->variance) / (double)scoring->pixels : 1,
        .grey = {1},
    };
    for (int plane = 0; plane < sheet->planes; plane++) {
        PXI_TAKE(sheet->values[1 + plane], scratch, sheet->width * sheet->height);
        PXI_FOR_PIXEL_TYPE(pattern->pixels.type, centre_plane, pattern, plane, sheet->unit,
                           sheet->values[1 + plane]);
    }
    if (pattern->mask)
        PXI_TRY(apply_mask(pattern->mask, sheet));
    sheet->values[0] = sheet->values[1];
    return sheet->planes > 1 ? mix_grey(pattern->mask, sheet) : PXH_OK;
}
