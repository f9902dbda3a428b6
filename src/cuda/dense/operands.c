/* Lays out a template's pixels, bands and levels as the kernels read them. */
#include "cuda/dense/operands.h"

#include "core/image.h"

/* Heads an attachment whose bytes follow it in one allocation. */
typedef struct operand {
    pxi_attachment attachment;
    pxi_cuda_constant constant;
    pxi_byte_forms forms; /* of bands */
} operand;

static const char pattern_kind, level_kind, bands_kind;

static void destroy_operand(pxi_attachment *attachment)
{
    pxi_free(attachment);
}

/* Its bytes are not initialised. NULL on failure. */
static operand *make_operand(const void *kind, int64_t variant, size_t bytes, char **memory)
{
    const size_t head = (size_t)pxi_round_up(sizeof(operand), PXI_ALIGNMENT);
    operand *made = pxi_allocate(head + bytes);
    if (!made)
        return NULL;
    *memory = (char *)made + head;
    *made = (operand){.attachment = {.kind = kind, .variant = variant, .destroy = destroy_operand},
                      .constant = pxi_cuda_make_constant(*memory, bytes)};
    return made;
}

/* ---- Patterns ---- */

enum { WORD_MARGIN = 8 }; /* for pxi_unaligned_word */

static int64_t padded_area(const pxi_pattern *pattern)
{
    return pxi_round_up(pattern->pixels.width, 4) * pattern->pixels.height;
}

static pxh_status pattern_operand(const pxh_template *templ, const pxi_pattern *pattern,
                                  const operand **found)
{
    const int64_t variant = pattern == &templ->colours;
    *found = (const operand *)pxi_find_attachment(templ, &pattern_kind, variant);
    if (*found)
        return PXH_OK;
    const pxh_image *pixels = &pattern->pixels;
    const int64_t pitch = pxi_round_up(pixels->width, 4);
    const size_t bytes =
        (size_t)(padded_area(pattern) * (pixels->pixel_stride + (pattern->mask != NULL))) +
        WORD_MARGIN;
    char *memory = NULL;
    operand *made = make_operand(&pattern_kind, variant, bytes, &memory);
    if (!made)
        return PXH_ERROR_MEMORY;
    pxh_image padded = *pixels;
    padded.data = memset(memory, 0, bytes);
    padded.row_stride = pitch * pixels->pixel_stride;
    pxi_copy_pixels(pixels, &padded);
    for (int64_t y = 0; pattern->mask && y < pixels->height; y++)
        memcpy(memory + pixels->height * padded.row_stride + y * pitch,
               pattern->mask + y * pixels->width, (size_t)pixels->width);
    pxi_attach(templ, &made->attachment);
    *found = made;
    return PXH_OK;
}

static pxh_status place_pattern(pxh_context *context, const pxh_template *templ,
                                const pxi_pattern *pattern, pxi_gpu_pattern *placed)
{
    const operand *found = NULL;
    const void *copy = NULL;
    PXI_TRY(pattern_operand(templ, pattern, &found));
    PXI_TRY(pxi_cuda_resident(context, &found->constant, &copy));
    const uint8_t *mask =
        (const uint8_t *)copy + padded_area(pattern) * pattern->pixels.pixel_stride;
    *placed = (pxi_gpu_pattern){.scoring = pattern->scoring,
                                .pixels = copy,
                                .mask = pattern->mask ? mask : NULL,
                                .width = (int32_t)templ->width,
                                .height = (int32_t)templ->height,
                                .pitch = (int32_t)pxi_round_up(templ->width, 4),
                                .first_x = (int32_t)(pattern->first_pixel % templ->width),
                                .first_y = (int32_t)(pattern->first_pixel / templ->width)};
    return PXH_OK;
}

pxh_status pxi_gpu_patterns(pxh_context *context, const pxh_template *templ,
                            pxi_gpu_pattern *pattern, pxi_gpu_pattern *colours)
{
    if (colours && templ->pattern.scoring.is_glyph)
        PXI_TRY(place_pattern(context, templ, &templ->colours, colours));
    return place_pattern(context, templ, &templ->pattern, pattern);
}

pxh_status pxi_gpu_template_serial(const pxh_template *templ, uint64_t *serial)
{
    const operand *found = NULL;
    PXI_TRY(pattern_operand(templ, &templ->pattern, &found));
    *serial = found->constant.serial;
    return PXH_OK;
}

/* ---- Levels ---- */

pxh_status pxi_gpu_level(pxh_context *context, const pxh_template *templ, const pxi_levels *levels,
                         int index, pxi_level *level)
{
    *level = levels->level[index];
    const char *start = (const char *)level->taps;
    const operand *found = (const operand *)pxi_find_attachment(templ, &level_kind, index);
    if (!found) {
        /* A level's arrays run from its taps to the next level's, in any order. */
        const char *end = index + 1 < levels->count ? (const char *)levels->level[index + 1].taps
                                                    : (const char *)levels->memory + levels->bytes;
        char *unused = NULL;
        operand *made = make_operand(&level_kind, index, 0, &unused);
        if (!made)
            return PXH_ERROR_MEMORY;
        made->constant.memory = start;
        made->constant.bytes = (size_t)(end - start);
        pxi_attach(templ, &made->attachment);
        found = made;
    }
    const void *copy = NULL;
    PXI_TRY(pxi_cuda_resident(context, &found->constant, &copy));
    float **arrays[] = {&level->group_weights,   &level->weights,       &level->level,
                        &level->energy,          &level->share,         &level->spread,
                        &level->quarter_weights, &level->quarter_spread};
    for (size_t i = 0; i < PXI_LENGTH(arrays); i++)
        *arrays[i] = (float *)((char *)copy + ((const char *)*arrays[i] - start));
    level->taps = (pxi_tap *)copy;
    return PXH_OK;
}

/* ---- Bands ---- */

static int32_t count_digits(int64_t greatest)
{
    return (71 - __builtin_clzll((uint64_t)greatest)) / 8;
}

pxi_digits pxi_choose_digits(const pxh_template *templ)
{
    const pxi_scoring *scoring = &templ->pattern.scoring;
    const pxh_type type = templ->pattern.pixels.type;
    const int32_t least = type == PXH_INT16 ? INT16_MIN : 0;
    const int64_t range = type == PXH_UINT8 ? UINT8_MAX : UINT16_MAX;
    const int32_t summed = scoring->is_glyph ? (int32_t)templ->channels : 1;
    const int64_t peak = scoring->planes * (summed * range) * (summed * range);
    return (pxi_digits){.pivot = summed * least,
                        .template_pivot = least,
                        .count = count_digits(summed * range),
                        .template_count = count_digits(range),
                        .square_count = pxi_sums_boxes(templ) ? 0 : count_digits(peak),
                        .peak = (double)peak};
}

enum { ROW_MARGIN = 16, ENTRY_BYTES = 16, BAND_BYTES = PXI_BAND_ENTRIES * ENTRY_BYTES };

/* The bytes of one row of a table: a digit of a plane, or past the last of those the mask. */
static void read_table_row(const pxi_pattern *pattern, const pxi_digits *digits, int table,
                           int64_t y, uint8_t *row)
{
    const pxh_image *pixels = &pattern->pixels;
    const int plane = table / digits->template_count, shift = 8 * (table % digits->template_count);
    const uint8_t *mask = pattern->mask ? pattern->mask + y * pixels->width : NULL;
    const char *samples = pxi_pixel_at(pixels, 0, y);
    if (pixels->pixel_stride == 1 && plane == 0) {
        memcpy(row, samples, (size_t)pixels->width);
        return;
    }
    for (int64_t x = 0; x < pixels->width; x++) {
        int32_t value = 1;
        if (plane < pixels->channels)
            value = (int32_t)pxi_sample(samples, x * pixels->channels + plane, pixels->type) -
                    digits->template_pivot;
        row[x] = mask && !mask[x] ? 0 : (uint8_t)(value >> shift);
    }
}

/* Entry e is the fragment of the lanes whose first column is e - 7 past their first row. */
static void write_band(const uint8_t *row, char *band)
{
    static const int offsets[] = {0, -8, 16, 8};
    for (int entry = 0; entry < PXI_BAND_ENTRIES; entry++)
        for (int word = 0; word < 4; word++, band += 4)
            memcpy(band, row + entry - 7 + offsets[word], 4);
}

static pxi_byte_forms whole_forms(const pxi_estimator *estimator)
{
    const pxi_form *top = &estimator->top, *bottom = &estimator->bottom;
    pxi_byte_forms forms = {.constant = (int64_t)top->constant,
                            .cross = (int32_t)top->cross,
                            .squares = (int32_t)top->squares,
                            .sum = (int32_t)top->sum[0],
                            .factor = (float)estimator->top_factor,
                            .most = (float)estimator->most};
    if (estimator->is_normalised) {
        forms.bottom_squares = (int32_t)bottom->squares;
        forms.bottom_sum_squared = (int32_t)bottom->sum_squared;
        forms.factor = (float)(estimator->top_factor / sqrt(estimator->bottom_factor));
        forms.least_bottom = (float)ceil(bottom->least);
    }
    return forms;
}

static void write_frame(const pxh_template *templ, const pxi_digits *digits, pxi_gpu_frame *frame)
{
    const pxi_gpu_pattern pattern = {.scoring = templ->pattern.scoring,
                                     .width = (int32_t)templ->width,
                                     .height = (int32_t)templ->height};
    memset(frame, 0, sizeof *frame);
    frame->frame.scale = 1;
    frame->clip = frame->totals.squares = INFINITY;
    frame->totals.peak = digits->peak;
    for (int plane = 0; plane < pattern.scoring.planes; plane++) {
        frame->frame.pivot[plane] = digits->pivot;
        frame->frame.template_pivot[plane] = digits->template_pivot;
    }
    pxi_complete_frame(&pattern, pxi_sums_boxes(templ), PXI_ESTIMATE_ERROR, frame);
}

static size_t frame_bytes(void)
{
    return (size_t)pxi_round_up(sizeof(pxi_gpu_frame), PXI_ALIGNMENT);
}

static pxh_status attach_bands(pxh_context *context, const pxh_template *templ,
                               const operand **found)
{
    const pxi_digits digits = pxi_choose_digits(templ);
    const int tables =
        templ->pattern.scoring.planes * digits.template_count + !pxi_sums_boxes(templ);
    const int64_t steps = pxi_band_steps(templ->width), rows = templ->height;
    const size_t table_bytes = (size_t)(tables * steps * rows) * BAND_BYTES;
    const size_t row_bytes = (size_t)(32 * steps) + ROW_MARGIN;
    uint8_t *row = NULL;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    PXI_TAKE(row, &context->scratch, row_bytes);
    memset(row, 0, row_bytes);
    char *memory = NULL;
    operand *made = make_operand(&bands_kind, 0, frame_bytes() + table_bytes, &memory);
    if (!made)
        return PXH_ERROR_MEMORY;
    char *bands = (char *)memset(memory, 0, frame_bytes()) + frame_bytes();
    write_frame(templ, &digits, (pxi_gpu_frame *)memory);
    if (templ->pattern.pixels.pixel_stride == 1 && templ->width * rows <= INT16_MAX + 1)
        made->forms = whole_forms(&((pxi_gpu_frame *)memory)->estimator);
    for (int table = 0; table < tables; table++) {
        for (int64_t y = 0; y < rows; y++) {
            read_table_row(&templ->pattern, &digits, table, y, row + ROW_MARGIN);
            for (int64_t step = 0; step < steps; step++)
                write_band(row + ROW_MARGIN + 32 * step,
                           bands + ((table * steps + step) * rows + y) * BAND_BYTES);
        }
    }
    pxi_arena_release(mark);
    pxi_attach(templ, &made->attachment);
    *found = made;
    return PXH_OK;
}

pxh_status pxi_gpu_template_bands(pxh_context *context, const pxh_template *templ,
                                  pxi_gpu_bands *bands)
{
    const operand *found = (const operand *)pxi_find_attachment(templ, &bands_kind, 0);
    const void *copy = NULL;
    if (!found)
        PXI_TRY(attach_bands(context, templ, &found));
    PXI_TRY(pxi_cuda_resident(context, &found->constant, &copy));
    *bands = (pxi_gpu_bands){{(const char *)copy + frame_bytes(), found->forms}, copy};
    return PXH_OK;
}
