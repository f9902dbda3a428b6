#include "pose/sheet.h"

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

static pxh_status apply_mask(const uint8_t *mask, pxi_sheet *sheet)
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

    for (int64_t i = 0; i < area; i++)
        sheet->clearance[i] = mask[i] ? INFINITY : 0;
    spread_distances(sheet->width, sheet->height, sheet->clearance, NULL);
    for (int64_t i = 0; i < area; i++)
        sheet->clearance[i] -= 0.5F;
    return PXH_OK;
}

/* The principal axis of the colours, by power iteration from the strongest channel. */
static void choose_grey(const uint8_t *mask, pxi_sheet *sheet)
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

static pxh_status mix_grey(const uint8_t *mask, pxi_sheet *sheet)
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

pxh_status pxi_make_sheet(pxi_arena *scratch, const pxi_pattern *pattern, pxi_sheet *sheet)
{
    const pxi_scoring *scoring = &pattern->scoring;
    *sheet = (pxi_sheet){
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

pxh_status pxi_make_table(pxi_sheet *sheet, int plane)
{
    const int64_t stride = sheet->width + 1;
    if (sheet->tables[plane])
        return PXH_OK;
    PXI_TAKE(sheet->tables[plane], sheet->scratch, stride * (sheet->height + 1));
    double *row = memset(sheet->tables[plane], 0, (size_t)stride * sizeof *row);
    for (int64_t y = 0; y < sheet->height; y++, row += stride) {
        double sum = row[stride] = 0;
        for (int64_t x = 0; x < sheet->width; x++) {
            sum += sheet->values[plane][y * sheet->width + x];
            row[stride + x + 1] = row[x + 1] + sum;
        }
    }
    return PXH_OK;
}

/* A coordinate, clipped to the sheet: `part` of the way from entry `index` to the next. */
typedef struct cut {
    int64_t index;
    double part;
} cut;

static cut cut_at(double position, int64_t last)
{
    position = position < 0 ? 0 : position > (double)last ? (double)last : position;
    const int64_t index = pxi_max(pxi_min((int64_t)position, last - 1), 0);
    return (cut){index, position - (double)index};
}

static cut edge_at(double from_centre, int64_t length)
{
    return cut_at(from_centre + (double)length / 2, length);
}

/* Never 0, so that a box wholly outside the sheet has the mean 0. */
static double span(cut from, cut to)
{
    return (double)(to.index - from.index) + to.part - from.part + 1e-9;
}

static double sum_before(const double *table, int64_t stride, cut x, cut y)
{
    const double *top = table + y.index * stride + x.index, *bottom = top + stride;
    const double upper = top[0] + x.part * (top[1] - top[0]);
    return upper + y.part * (bottom[0] + x.part * (bottom[1] - bottom[0]) - upper);
}

double pxi_box_mean(const pxi_sheet *sheet, double u, double v, double side)
{
    const double *table = sheet->tables[0];
    const int64_t stride = sheet->width + 1;
    const cut left = edge_at(u - side / 2, sheet->width),
              right = edge_at(u + side / 2, sheet->width);
    const cut top = edge_at(v - side / 2, sheet->height);
    const cut bottom = edge_at(v + side / 2, sheet->height);
    return (sum_before(table, stride, right, bottom) - sum_before(table, stride, left, bottom) -
            sum_before(table, stride, right, top) + sum_before(table, stride, left, top)) /
           (span(left, right) * span(top, bottom));
}

static double texel_position(const pxi_texture *texture, int64_t index, int64_t count)
{
    return ((double)index - (double)(count - 1) / 2) / texture->density;
}

/* A texel's box reaches to its neighbours, so each corner's sum serves four texels. */
static pxh_status blur_plane(pxi_sheet *sheet, int plane, const pxi_texture *texture, float *texels)
{
    const int64_t width = texture->width, stride = width + 2;
    cut *columns = NULL, rows[3];
    double *corners = NULL;
    PXI_TRY(pxi_make_table(sheet, plane));
    PXI_TAKE(columns, sheet->scratch, stride);
    PXI_TAKE(corners, sheet->scratch, 3 * stride);
    for (int64_t x = 0; x < stride; x++)
        columns[x] = edge_at(texel_position(texture, x - 1, width), sheet->width);
    for (int64_t y = 0; y < texture->height + 2; y++) {
        double *bottom = corners + y % 3 * stride, *top = corners + (y + 1) % 3 * stride;
        rows[y % 3] = edge_at(texel_position(texture, y - 1, texture->height), sheet->height);
        for (int64_t x = 0; x < stride; x++)
            bottom[x] = sum_before(sheet->tables[plane], sheet->width + 1, columns[x], rows[y % 3]);
        for (int64_t x = 0; x < width && y >= 2; x++)
            texels[(y - 2) * width + x] =
                (float)((bottom[x + 2] - bottom[x] - top[x + 2] + top[x]) /
                        (span(columns[x], columns[x + 2]) * span(rows[(y + 1) % 3], rows[y % 3])));
    }
    return PXH_OK;
}

/* Lanczos interpolation halfway between the middle two of six values. */
PXI_INLINE float halfway(float a, float b, float c, float d, float e, float f)
{
    return 0.02446F * (a + f) - 0.13587F * (b + e) + 0.61141F * (c + d);
}

/* Pixels become the texels of odd row and column. */
static pxh_status double_plane(const pxi_sheet *sheet, int plane, float *texels)
{
    const int64_t width = sheet->width, height = sheet->height, stride = 2 * width + 1;
    float *padded = NULL;
    PXI_TAKE(padded, sheet->scratch, width + 6);
    for (int64_t y = 0; y < height; y++) {
        const float *values = sheet->values[plane] + y * width;
        float *restrict row = texels + (2 * y + 1) * stride;
        memcpy(padded + 3, values, (size_t)width * sizeof *values);
        padded[0] = padded[1] = padded[2] = values[0];
        padded[width + 3] = padded[width + 4] = padded[width + 5] = values[width - 1];
        for (int64_t x = 0; x <= width; x++) {
            const float *near = padded + x;
            row[2 * x] = halfway(near[0], near[1], near[2], near[3], near[4], near[5]);
            row[2 * x + 1] = near[3]; /* the last falls in the next row, which is filled below */
        }
    }
    for (int64_t y = 0; y <= height; y++) {
        const float *near[6];
        float *restrict row = texels + 2 * y * stride;
        for (int i = 0; i < 6; i++)
            near[i] = texels + (2 * pxi_min(pxi_max(y - 3 + i, 0), height - 1) + 1) * stride;
        for (int64_t x = 0; x < stride; x++)
            row[x] =
                halfway(near[0][x], near[1][x], near[2][x], near[3][x], near[4][x], near[5][x]);
    }
    return PXH_OK;
}

static void resample_clearance(const pxi_sheet *sheet, const pxi_texture *texture, float *texels)
{
    const int64_t last_x = sheet->width - 1, last_y = sheet->height - 1;
    const int64_t right = last_x > 0, below = last_y > 0 ? sheet->width : 0;
    for (int64_t y = 0; y < texture->height; y++) {
        const cut row = edge_at(texel_position(texture, y, texture->height), last_y);
        for (int64_t x = 0; x < texture->width; x++) {
            const cut column = edge_at(texel_position(texture, x, texture->width), last_x);
            const float *top = sheet->clearance + row.index * sheet->width + column.index;
            const double upper = top[0] + column.part * (top[right] - top[0]);
            const double lower = top[below] + column.part * (top[below + right] - top[below]);
            *texels++ = (float)(upper + row.part * (lower - upper));
        }
    }
}

pxh_status pxi_make_texture(pxi_sheet *sheet, bool is_grey, double blur, pxi_texture *texture)
{
    *texture = (pxi_texture){
        .width = 2 * (int32_t)ceil((double)sheet->width / blur) + 1,
        .height = 2 * (int32_t)ceil((double)sheet->height / blur) + 1,
        .planes = is_grey ? 1 : sheet->planes,
        .is_masked = sheet->clearance,
        .density = (float)(2 / blur),
        .half_width = (float)sheet->width / 2,
        .half_height = (float)sheet->height / 2,
    };
    float *texels = pxi_allocate(pxi_texture_bytes(texture));
    if (!texels)
        return PXH_ERROR_MEMORY;
    texture->texels = texels;
    for (int i = 0; i < texture->planes; i++, texels += (int64_t)texture->width * texture->height) {
        const int plane = is_grey ? 0 : 1 + i;
        PXI_TRY(blur == 1 ? double_plane(sheet, plane, texels)
                          : blur_plane(sheet, plane, texture, texels));
    }
    if (texture->is_masked)
        resample_clearance(sheet, texture, texels);
    return PXH_OK;
}
