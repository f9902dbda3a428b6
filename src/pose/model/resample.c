#include "pose/model/resample.h"

pxh_status pxi_make_table(pxi_float_template *sheet, int plane)
{
    const int64_t stride = sheet->width + 1;
    if (sheet->tables[plane])
        return PXH_OK;
    PXI_TAKE(sheet->tables[plane], sheet->scratch, stride * (sheet->height + 1));
    double *row = memset(sheet->tables[plane], 0, (size_t)stride * sizeof *row);
    for (int64_t y = 0; y < sheet->height; y++, row += stride) {
        double sum = row[stride] = 0;
        for (int64_t x = 0; x < sheet->width; x++) {
            const bool is_hidden =
                plane == 0 && sheet->clearance && sheet->clearance[y * sheet->width + x] < 0;
            sum += sheet->values[plane][y * sheet->width + x] * (is_hidden ? PXI_BACKGROUND : 1);
            row[stride + x + 1] = row[x + 1] + sum;
        }
    }
    return PXH_OK;
}

/* A coordinate that lies `part` of the way from entry `index` of a table to the next. Beyond either
 * end `part` leaves 0 to 1, so that sums go on as if the outermost pixels were repeated. */
typedef struct cut {
    int64_t index;
    double part;
} cut;

static cut edge_at(double from_centre, int64_t length)
{
    const double position = from_centre + (double)length / 2;
    const int64_t index = pxi_max(pxi_min((int64_t)position, length - 1), 0);
    return (cut){index, position - (double)index};
}

static cut faded_edge_at(double from_centre, int64_t length)
{
    const cut edge = edge_at(from_centre, length);
    const double within = pxi_clip(edge.part, (pxh_range){0, 1});
    return (cut){edge.index, within + PXI_BACKGROUND * (edge.part - within)};
}

static double sum_before(const double *table, int64_t stride, cut x, cut y)
{
    const double *top = table + y.index * stride + x.index, *bottom = top + stride;
    const double upper = top[0] + x.part * (top[1] - top[0]);
    return upper + y.part * (bottom[0] + x.part * (bottom[1] - bottom[0]) - upper);
}

double pxi_box_mean(const pxi_float_template *sheet, double u, double v, double side)
{
    const double *table = sheet->tables[0];
    const int64_t stride = sheet->width + 1;
    const cut left = faded_edge_at(u - side / 2, sheet->width),
              right = faded_edge_at(u + side / 2, sheet->width);
    const cut top = faded_edge_at(v - side / 2, sheet->height);
    const cut bottom = faded_edge_at(v + side / 2, sheet->height);
    return (sum_before(table, stride, right, bottom) - sum_before(table, stride, left, bottom) -
            sum_before(table, stride, right, top) + sum_before(table, stride, left, top)) /
           (side * side);
}

static double texel_position(const pxi_texture *texture, int64_t index, int64_t count)
{
    return ((double)index - (double)(count - 1) / 2) / texture->density;
}

/* A texel's box reaches to its neighbours, so each corner's sum serves four texels. */
static pxh_status blur_plane(pxi_float_template *sheet, int plane, const pxi_texture *texture,
                             float *texels)
{
    const int64_t width = texture->width, stride = width + 2;
    const double per_area = texture->density * texture->density / 4;
    cut *columns = NULL;
    double *corners = NULL;
    PXI_TRY(pxi_make_table(sheet, plane));
    PXI_TAKE(columns, sheet->scratch, stride);
    PXI_TAKE(corners, sheet->scratch, 3 * stride);
    for (int64_t x = 0; x < stride; x++)
        columns[x] = edge_at(texel_position(texture, x - 1, width), sheet->width);
    for (int64_t y = 0; y < texture->height + 2; y++) {
        double *bottom = corners + y % 3 * stride, *top = corners + (y + 1) % 3 * stride;
        const cut row = edge_at(texel_position(texture, y - 1, texture->height), sheet->height);
        for (int64_t x = 0; x < stride; x++)
            bottom[x] = sum_before(sheet->tables[plane], sheet->width + 1, columns[x], row);
        for (int64_t x = 0; x < width && y >= 2; x++)
            texels[(y - 2) * width + x] =
                (float)((bottom[x + 2] - bottom[x] - top[x + 2] + top[x]) * per_area);
    }
    return PXH_OK;
}

/* Lanczos interpolation halfway between the middle two of six values. */
PXI_INLINE float halfway(float a, float b, float c, float d, float e, float f)
{
    return 0.02446F * (a + f) - 0.13587F * (b + e) + 0.61141F * (c + d);
}

/* Pixels become the texels of odd row and column. */
static pxh_status double_plane(const pxi_float_template *sheet, int plane, float *texels)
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

static double mask_clearance(const pxi_float_template *sheet, double u, double v)
{
    const int64_t right = sheet->width > 1, below = sheet->height > 1 ? sheet->width : 0;
    const cut column = edge_at(u, sheet->width - 1), row = edge_at(v, sheet->height - 1);
    const double across = pxi_clip(column.part, (pxh_range){0, 1});
    const double down = pxi_clip(row.part, (pxh_range){0, 1});
    const float *top = sheet->clearance + row.index * sheet->width + column.index;
    const double upper = top[0] + across * (top[right] - top[0]);
    return upper + down * (top[below] + across * (top[below + right] - top[below]) - upper);
}

bool pxi_lies_within(const pxi_float_template *sheet, double u, double v, double inset)
{
    return fabs(u) + inset <= (double)sheet->width / 2 &&
           fabs(v) + inset <= (double)sheet->height / 2 &&
           (!sheet->clearance || mask_clearance(sheet, u, v) >= inset);
}

static void resample_clearance(const pxi_float_template *sheet, const pxi_texture *texture,
                               float *texels)
{
    for (int64_t y = 0; y < texture->height; y++)
        for (int64_t x = 0; x < texture->width; x++)
            *texels++ = (float)mask_clearance(sheet, texel_position(texture, x, texture->width),
                                              texel_position(texture, y, texture->height));
}

pxh_status pxi_make_texture(pxi_float_template *sheet, double blur, pxi_texture *texture)
{
    *texture = (pxi_texture){
        .width = 2 * (int32_t)ceil((double)sheet->width / blur) + 1,
        .height = 2 * (int32_t)ceil((double)sheet->height / blur) + 1,
        .planes = sheet->planes,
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
        const int plane = 1 + i;
        PXI_TRY(blur == 1 ? double_plane(sheet, plane, texels)
                          : blur_plane(sheet, plane, texture, texels));
    }
    if (texture->is_masked)
        resample_clearance(sheet, texture, texels);
    return PXH_OK;
}

pxh_status pxi_need_texture(pxi_model *model, pxi_float_template *sheet, double blur,
                            int32_t *texture)
{
    const int32_t index = *texture =
        (int32_t)pxi_clamp(lround(2 * log2(blur) - 0.1), 0, PXI_BLURS - 1);
    if (model->textures[*texture].texels)
        return PXH_OK;
    pxi_texture *made = &model->textures[*texture];
    PXI_TRY(pxi_make_texture(sheet, ldexp(index % 2 ? 1.5 : 1, index / 2), made));
    made->half_width = (float)fmax(-model->solid_u.low, model->solid_u.high);
    made->half_height = (float)fmax(-model->solid_v.low, model->solid_v.high);
    return PXH_OK;
}
