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

double pxi_box_mean(const pxi_float_template *sheet, double u, double v, double side)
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
static pxh_status blur_plane(pxi_float_template *sheet, int plane, const pxi_texture *texture,
                             float *texels)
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

static void resample_clearance(const pxi_float_template *sheet, const pxi_texture *texture,
                               float *texels)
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

pxh_status pxi_make_texture(pxi_float_template *sheet, bool is_grey, double blur,
                            pxi_texture *texture)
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

pxh_status pxi_need_texture(pxi_model *model, pxi_float_template *sheet, bool is_grey, double blur,
                            int32_t *texture)
{
    const int32_t index = (int32_t)pxi_clamp(lround(2 * log2(blur) - 0.1), 0, PXI_BLURS - 1);
    is_grey |= sheet->planes == 1;
    *texture = (is_grey ? PXI_GREY_TEXTURES : PXI_FULL_TEXTURES) + index;
    if (model->textures[*texture].texels)
        return PXH_OK;
    pxi_texture *made = &model->textures[*texture];
    PXI_TRY(pxi_make_texture(sheet, is_grey, ldexp(index % 2 ? 1.5 : 1, index / 2), made));
    made->half_width = (float)fmax(-model->solid_u.low, model->solid_u.high);
    made->half_height = (float)fmax(-model->solid_v.low, model->solid_v.high);
    return PXH_OK;
}
