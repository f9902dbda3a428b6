#include "pose/model/sites.h"

/* A grid of more cells than this is read at wider intervals. */
enum { MOST_GRID_CELLS = 1 << 14, COVER_SAMPLES = 1024 };

/* Values outside the template are NaN. */
typedef struct grid {
    int64_t columns, rows;
    double spacing, mean;
    float *values;
} grid;

static pxi_site site_at(const grid *all, const pxi_model *model, int64_t x, int64_t y)
{
    const double u = (model->solid_u.low + model->solid_u.high) / 2;
    const double v = (model->solid_v.low + model->solid_v.high) / 2;
    return (pxi_site){(float)(u + ((double)x - (double)(all->columns - 1) / 2) * all->spacing),
                      (float)(v + ((double)y - (double)(all->rows - 1) / 2) * all->spacing), 0};
}

static pxh_status fill_grid(const pxi_planner *plan, double cell, double inset, grid *all)
{
    const pxi_model *model = plan->model;
    const double width = fmax(model->solid_u.high - model->solid_u.low - 2 * inset, 0);
    const double height = fmax(model->solid_v.high - model->solid_v.low - 2 * inset, 0);
    all->spacing = fmax(
        cell, fmax(sqrt(width * height / MOST_GRID_CELLS), fmax(width, height) / MOST_GRID_CELLS));
    all->columns = (int64_t)(width / all->spacing) + 1;
    all->rows = (int64_t)(height / all->spacing) + 1;
    PXI_TAKE(all->values, &plan->context->scratch, all->columns * all->rows);
    for (int64_t y = 0; y < all->rows; y++)
        for (int64_t x = 0; x < all->columns; x++) {
            const pxi_site site = site_at(all, model, x, y);
            all->values[y * all->columns + x] = pxi_lies_within(plan->sheet, site.u, site.v, inset)
                                                    ? pxi_blurred_at(plan, site.u, site.v, cell)
                                                    : NAN;
        }
    return PXH_OK;
}

static double squared_step(const grid *all, int64_t x, int64_t y, float from)
{
    if (!pxi_rect_contains(pxi_rect(0, 0, all->columns, all->rows), x, y))
        return 0;
    const double step = all->values[y * all->columns + x] - from;
    return isnan(step) ? 0 : step * step;
}

/* A cell tells a copy from other places by its contrast, and tells its pose by its slopes. */
static double importance(const grid *all, int64_t x, int64_t y)
{
    const float value = all->values[y * all->columns + x];
    return (value - all->mean) * (value - all->mean) + squared_step(all, x - 1, y, value) +
           squared_step(all, x + 1, y, value) + squared_step(all, x, y - 1, value) +
           squared_step(all, x, y + 1, value);
}

/* Takes every cell if there is room. Otherwise a third of the room goes to all cells alike, and the
 * rest to each by its importance. */
static void take_sites(const pxi_planner *plan, const grid *all, int64_t count, int32_t most,
                       pxi_sites *sites)
{
    double total = 1e-30, owed = 0.5;
    for (int64_t i = 0; i < all->columns * all->rows && count > most; i++)
        total += isnan(all->values[i]) ? 0 : importance(all, i % all->columns, i / all->columns);
    for (int64_t y = 0; y < all->rows; y++)
        for (int64_t x = 0; x < all->columns && sites->count < most; x++) {
            const float value = all->values[y * all->columns + x];
            if (isnan(value))
                continue;
            owed +=
                count > most
                    ? fmin(most * (1 / (double)count + 2 * importance(all, x, y) / total) / 3, 1)
                    : 1;
            if (owed < 1)
                continue;
            owed -= 1;
            sites->items[sites->count] = site_at(all, plan->model, x, y);
            sites->items[sites->count++].value = value;
        }
}

/* The share of the template's variance in its pixels that lie `inset` within it. */
static double covered_share(const pxi_float_template *sheet, double inset)
{
    const int64_t area = sheet->width * sheet->height, stride = 1 + area / COVER_SAMPLES * 2;
    double count = 1e-9, sum = 0, squares = 0;
    for (int64_t i = 0; i < area; i += stride) {
        const int64_t x = i % sheet->width, y = i / sheet->width;
        if (!pxi_lies_within(sheet, (double)x - (double)(sheet->width - 1) / 2,
                             (double)y - (double)(sheet->height - 1) / 2, fmax(inset, 0)))
            continue;
        count++;
        sum += sheet->values[0][i];
        squares += (double)sheet->values[0][i] * sheet->values[0][i];
    }
    return (squares - sum * sum / count) * (double)stride / (double)sheet->pixels;
}

pxh_status pxi_choose_sites(const pxi_planner *plan, double cell, double inset, int32_t most,
                            pxi_sites *sites)
{
    grid all;
    PXI_TRY(fill_grid(plan, cell, inset * cell, &all));
    int64_t count = 0;
    double sum = 0, squares = 0;
    for (const float *value = all.values; value < all.values + all.columns * all.rows; value++)
        if (!isnan(*value)) {
            count++;
            sum += *value;
            squares += (double)*value * *value;
        }
    all.mean = count ? sum / (double)count : 0;
    const double energy = fmax(squares - sum * all.mean, 0) * all.spacing * all.spacing;
    const double share = energy / (double)plan->sheet->pixels;
    *sites = (pxi_sites){.is_thinned = count > most || all.spacing > cell,
                         .share = (float)fmin(share, 1)};
    const double covered = pxi_clip(PXI_ERROR_EXCESS * covered_share(plan->sheet, inset * cell),
                                    (pxh_range){PXI_LEAST_COVER, 1});
    sites->resolved = (float)fmin(share / covered, 1);
    PXI_TAKE(sites->items, &plan->context->scratch, most);
    take_sites(plan, &all, count, most, sites);
    return PXH_OK;
}
