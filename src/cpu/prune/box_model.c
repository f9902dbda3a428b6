/* Choosing a template's boxes, each the one that adds most energy, and the tests that they allow.
 */
#include "cpu/prune/box_model.h"

#include "match/kernels/phases.h"

/* Boxes start with sides that are powers of two, and then move their edges. */
enum {
    SIDES = 5,
    SHAPES = SIDES * SIDES,
    MAX_TEMPLATE_AREA = 1 << 16,
    NARROW_TEMPLATE_AREA = 48 * 48
};

static const char model_kind;

typedef struct shape {
    int64_t width, height;
    float *sums; /* at each place; NaN where the box is masked, taken or out of bounds */
    pxi_extremes extremes;
} shape;

typedef struct chooser {
    const pxi_boxes_kernels *kernels;
    int64_t width, height, greatest_area;
    shape shapes[SHAPES]; /* the first is one pixel */
    int shape_count;
    double area, sum; /* of the boxes so far */
} chooser;

bool pxi_boxes_are_narrow(const pxh_template *templ)
{
    return templ->pattern.pixels.type == PXH_UINT8 &&
           templ->width * templ->height <= NARROW_TEMPLATE_AREA;
}

double pxi_box_model_cost(const pxi_costs *costs, const pxh_template *templ)
{
    const pxi_scoring *scoring = &templ->pattern.scoring;
    const int64_t area = templ->width * templ->height;
    if (!pxi_is_correlation(scoring->method) || !(scoring->variance > 0) ||
        area > MAX_TEMPLATE_AREA || !pxi_suits_float_bounds(&templ->pattern))
        return INFINITY;
    return pxi_find_attachment(templ, &model_kind, 0)
               ? 0
               : costs->box_model + costs->box_model_pixel * (double)area;
}

static void scan(const chooser *self, shape *one)
{
    const int64_t count = (self->height - one->height + 1) * self->width;
    memset(one->sums + count, 0xFF, sizeof(float) * PXI_EXTREMES_PADDING); /* NaN */
    one->extremes = self->kernels->find_extremes(one->sums, count);
}

static pxh_status add_shape(chooser *self, const shape *half, bool is_wider, pxi_arena *scratch)
{
    shape made = {.width = half->width << is_wider, .height = half->height << !is_wider};
    const int64_t step = is_wider ? half->width : half->height * self->width;
    const int64_t count = (self->height - made.height + 1) * self->width - (is_wider ? step : 0);
    PXI_TAKE(made.sums, scratch, self->width * self->height + PXI_EXTREMES_PADDING);
    for (int64_t i = 0; i < count; i++)
        made.sums[i] = half->sums[i] + half->sums[i + step];
    for (int64_t y = 0; is_wider && y <= self->height - made.height; y++)
        for (int64_t x = self->width - made.width + 1; x < self->width; x++)
            made.sums[y * self->width + x] = NAN;
    scan(self, &made);
    self->shapes[self->shape_count++] = made;
    return PXH_OK;
}

static bool fits(const chooser *self, int64_t width, int64_t height)
{
    return width <= self->width && height <= self->height && width * height <= self->greatest_area;
}

static pxh_status list_shapes(chooser *self, pxh_context *context, const pxi_pattern *pattern)
{
    shape *pixel = &self->shapes[self->shape_count++];
    *pixel = (shape){.width = 1, .height = 1};
    PXI_TAKE(pixel->sums, &context->scratch, self->width * self->height + PXI_EXTREMES_PADDING);
    PXI_KERNELS(context->isa, phases)
        ->centre(pattern, &(pxi_box_plane){pixel->sums, self->width, self->height});
    for (int64_t i = 0; pattern->mask && i < self->width * self->height; i++)
        pixel->sums[i] = pattern->mask[i] ? pixel->sums[i] : NAN;
    scan(self, pixel);
    for (const shape *half = self->shapes; half < self->shapes + self->shape_count; half++) {
        if (half->height == 1 && half->width < 1 << (SIDES - 1) && fits(self, 2 * half->width, 1))
            PXI_TRY(add_shape(self, half, true, &context->scratch));
        if (half->height < 1 << (SIDES - 1) && fits(self, half->width, 2 * half->height))
            PXI_TRY(add_shape(self, half, false, &context->scratch));
    }
    return PXH_OK;
}

/* The energy that such a box adds to the model. */
static double gain(const chooser *self, double sum, int64_t area)
{
    if (self->area == 0)
        return sum * sum / (double)area;
    const double contrast = sum * self->area - self->sum * (double)area;
    return contrast * contrast / ((double)area * self->area * ((double)area + self->area));
}

/* Extremes that a taken box has spoiled still bound the rest, so only a winner is checked. */
static bool find_best_box(chooser *self, pxh_rect *box)
{
    for (;;) {
        shape *best = NULL;
        int32_t at = 0;
        double best_gain = 0;
        for (int i = 0; i < 2 * self->shape_count; i++) {
            shape *one = &self->shapes[i / 2];
            const float sum = i % 2 ? one->extremes.least : one->extremes.greatest;
            const double next_gain = gain(self, sum, one->width * one->height);
            if (next_gain > best_gain && isfinite(sum)) {
                best = one;
                best_gain = next_gain;
                at = i % 2 ? one->extremes.least_at : one->extremes.greatest_at;
            }
        }
        if (!best)
            return false;
        *box = pxi_rect(at % self->width, at / self->width, best->width, best->height);
        if (!isnan(best->sums[at]))
            return true;
        scan(self, best);
    }
}

static double sum_pixels(const chooser *self, pxh_rect box)
{
    double sum = 0;
    for (int64_t y = box.y; y < box.y + box.height; y++)
        for (int64_t x = box.x; x < box.x + box.width; x++)
            sum += self->shapes[0].sums[y * self->width + x];
    return sum;
}

/* Moves one of the four edges out or in by a pixel, if that gains. */
static bool move_edge(const chooser *self, int edge, int64_t outward, pxh_rect *box, double *sum)
{
    pxh_rect moved = *box;
    *(edge % 2 ? &moved.height : &moved.width) += outward;
    *(edge % 2 ? &moved.y : &moved.x) -= edge < 2 ? outward : 0;
    if (pxi_rect_is_empty(moved) || moved.x < 0 || moved.y < 0 ||
        moved.x + moved.width > self->width || moved.y + moved.height > self->height ||
        !fits(self, moved.width, moved.height))
        return false;
    pxh_rect line = outward > 0 ? moved : *box;
    int64_t *length = edge % 2 ? &line.height : &line.width;
    *(edge % 2 ? &line.y : &line.x) += edge < 2 ? 0 : *length - 1;
    *length = 1;
    const double moved_sum = *sum + (double)outward * sum_pixels(self, line);
    if (!(gain(self, moved_sum, moved.width * moved.height) >
          gain(self, *sum, box->width * box->height)))
        return false;
    *box = moved;
    *sum = moved_sum;
    return true;
}

static void take_box(chooser *self, pxh_rect box, pxi_box_model *model)
{
    double sum = sum_pixels(self, box);
    for (int move = 0; move < 8; move++)
        while (move_edge(self, move % 4, move < 4 ? 1 : -1, &box, &sum))
            ;
    for (const shape *one = self->shapes; one < self->shapes + self->shape_count; one++) {
        const int64_t left = pxi_max(0, box.x - one->width + 1);
        for (int64_t y = pxi_max(0, box.y - one->height + 1); y < box.y + box.height; y++)
            memset(one->sums + y * self->width + left, 0xFF, /* NaN */
                   sizeof(float) * (size_t)(box.x + box.width - left));
    }
    model->boxes[model->count] = box;
    model->sums[model->count++] = sum;
    self->area += (double)(box.width * box.height);
    self->sum += sum;
}

static void destroy_model(pxi_attachment *attachment)
{
    pxi_free(attachment);
}

pxh_status pxi_template_box_model(pxh_context *context, const pxh_template *templ,
                                  const pxi_box_model **model)
{
    *model = (const pxi_box_model *)pxi_find_attachment(templ, &model_kind, 0);
    if (*model)
        return PXH_OK;
    chooser self = {
        .kernels = PXI_KERNELS(context->isa, boxes),
        .width = templ->width,
        .height = templ->height,
        .greatest_area = pxi_boxes_are_narrow(templ) ? UINT16_MAX / (UINT8_MAX * templ->channels)
                                                     : PXI_MAX_BOX_AREA,
    };
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    PXI_TRY(list_shapes(&self, context, &templ->pattern));
    pxi_box_model *made = pxi_allocate_zeroed(sizeof *made);
    if (!made)
        return PXH_ERROR_MEMORY;
    made->attachment = (pxi_attachment){.kind = &model_kind, .destroy = destroy_model};
    made->is_narrow = pxi_boxes_are_narrow(templ);
    for (pxh_rect box; made->count < PXI_MAX_BOXES && find_best_box(&self, &box);)
        take_box(&self, box, made);
    pxi_arena_release(mark);
    pxi_attach(templ, &made->attachment);
    *model = made;
    return PXH_OK;
}

/* The norm of the template less its mean, as a sum over the channels sees it. */
static double template_norm(const pxi_scoring *scoring)
{
    return sqrt(scoring->variance / (double)scoring->pixels * scoring->planes);
}

void pxi_place_boxes(const pxi_box_model *model, const pxh_template *templ, int64_t pitch,
                     pxi_box_test *test)
{
    const int64_t size = model->is_narrow ? 2 : 4;
    const double norm = template_norm(&templ->pattern.scoring);
    test->is_narrow = model->is_narrow;
    test->is_absolute = templ->pattern.scoring.is_glyph;
    for (int i = 0; i < model->count; i++) {
        const pxh_rect box = model->boxes[i];
        const int64_t area = box.width * box.height;
        test->boxes[i] = (pxi_box){.area = (int32_t)area,
                                   .per_area = 1 / (float)area,
                                   .mean = (float)(model->sums[i] / (double)area / norm)};
        for (int corner = 0; corner < 4; corner++)
            test->boxes[i].corners[corner] = (int32_t)((box.y + corner / 2 * box.height) * pitch +
                                                       (box.x + corner % 2 * box.width) * size);
    }
}

/* With g the dot product over the window's norm, zncc^2 <= 1 - share + g^2. The factor on the
 * bound's threshold, and the kernel's on the squares, cover rounding in float; the floor covers
 * float pixels' rounding to the table's integers, by at most 3/4 each. */
void pxi_choose_box_steps(const pxi_box_model *model, const pxh_template *templ, double threshold,
                          pxi_box_test *test)
{
    static const int32_t counts[PXI_BOX_STEPS] = {4, 6, 8, 11, 15, 20, 27, 36, 48, PXI_MAX_BOXES};
    const double least = threshold - PXI_THRESHOLD_SLACK;
    double area = 0, sum = 0, squares = 0;
    test->step_count = 0;
    for (int32_t used = 1, next = 0; used <= model->count && least > 0; used++) {
        const pxi_box *box = &test->boxes[used - 1];
        area += box->area;
        sum += (double)box->mean * box->area;
        squares += (double)box->mean * box->mean * box->area;
        if (used < pxi_min(counts[next], model->count))
            continue;
        next++;
        const double share = squares - sum * sum / area, required = share - (1 - least * least);
        /* A test that takes only a narrow cone of directions out is not worth its time. */
        if (required > 0.02 && required > (used == model->count ? 0.15 : 0.3) * share)
            test->steps[test->step_count++] = (pxi_box_step){
                used, (float)(sum / area), (float)(1 / area), (float)(required * (1 - 0x1p-7)),
                templ->pattern.scoring.is_float ? (float)(1200 * area) : 0};
    }
}
