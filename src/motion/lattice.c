/* A lattice's nodes, and the motion between them. */
#include "motion/lattice.h"

#include "core/pool.h"

/* In nodes. Growth and the neighbour check use this many on each side of a point, and a prediction
 * is continued no further. */
enum { NEIGHBOURHOOD = 2 };

/* Predictions of one motion differ by less than this many pixels, the reach of a fit's step. */
#define SAME_PREDICTION 1.5F

/* In nodes, squared. One further than a diagonal would have next to no weight. */
#define FURTHEST_PREDICTOR 2.01F

/* Neighbours whose shifts differ by more than this share of their distance lie across a break. A
 * window that only shifts loses its peak under such a strain. */
#define MOST_STRAIN 0.25F

static int64_t nearest_index(const pxi_lattice *lattice, double coordinate, int64_t count)
{
    const double index = (coordinate - (double)lattice->origin) / (double)lattice->spacing;
    return pxi_clamp((int64_t)(index + 0.5), 0, count - 1);
}

pxi_cell pxi_nearest_cell(const pxi_lattice *lattice, pxi_place place)
{
    return (pxi_cell){nearest_index(lattice, place.x, lattice->columns),
                      nearest_index(lattice, place.y, lattice->rows)};
}

pxi_place pxi_carry_place(const pxi_lattice *from, const pxi_lattice *to, pxi_place place)
{
    const double scale = (double)from->factor / to->factor;
    const double offset = (scale * from->pair.window - to->pair.window) / 2;
    return (pxi_place){scale * place.x + offset, scale * place.y + offset};
}

pxh_status pxi_open_lattice(pxh_context *context, pxi_lattice *lattice)
{
    const pxh_image *frame = &lattice->pair.before.source.image;
    const int64_t spanned = lattice->pair.window + 2 * lattice->origin;
    lattice->columns = (frame->width - spanned) / lattice->spacing + 1;
    lattice->rows = (frame->height - spanned) / lattice->spacing + 1;
    PXI_TAKE(lattice->states, &context->scratch, lattice->columns * lattice->rows);
    PXI_TAKE(lattice->fits, &context->scratch, lattice->columns * lattice->rows);
    memset(lattice->states, PXI_NODE_UNUSED, (size_t)(lattice->columns * lattice->rows));
    return PXH_OK;
}

void pxi_use_nodes_near(pxi_lattice *lattice, pxi_place place)
{
    const pxh_rect near =
        pxi_cells_around(lattice, pxi_nearest_cell(lattice, place), NEIGHBOURHOOD);
    for (int64_t row = near.y; row < near.y + near.height; row++)
        memset(lattice->states + row * lattice->columns + near.x, PXI_NODE_UNTRIED,
               (size_t)near.width);
}

void pxi_use_all_nodes(pxi_lattice *lattice)
{
    memset(lattice->states, PXI_NODE_UNTRIED, (size_t)(lattice->columns * lattice->rows));
}

pxh_status pxi_list_nodes(pxh_context *context, pxi_lattice *lattice)
{
    const int64_t nodes = lattice->columns * lattice->rows;
    int64_t count = 0;
    PXI_TAKE(lattice->used, &context->scratch, nodes);
    for (int64_t node = 0; node < nodes; node++)
        if (lattice->states[node] != PXI_NODE_UNUSED)
            lattice->used[count++] = node;
    lattice->used_count = count;
    return PXH_OK;
}

pxi_motion pxi_continue_motion(const pxi_lattice *lattice, pxi_cell cell, pxi_place place)
{
    const pxi_place own = pxi_place_of(lattice, cell);
    return pxi_motion_about(&lattice->fits[cell.row * lattice->columns + cell.column].motion,
                            (float)(place.x - own.x), (float)(place.y - own.y));
}

float pxi_squared_distance(const pxi_lattice *lattice, pxi_cell cell, pxi_place place)
{
    const pxi_place own = pxi_place_of(lattice, cell);
    const float dx = (float)(place.x - own.x), dy = (float)(place.y - own.y);
    return (dx * dx + dy * dy) / (float)(lattice->spacing * lattice->spacing);
}

pxi_motion pxi_predict_from(const pxi_lattice *lattice, pxi_cell source, pxi_cell middle,
                            pxi_place place)
{
    const pxi_motion leading = pxi_continue_motion(lattice, source, place);
    const pxh_rect near = pxi_cells_around(lattice, middle, 1);
    const float spacing = (float)lattice->spacing, per_area = 1 / (spacing * spacing);
    const pxi_place corner = pxi_place_of(lattice, (pxi_cell){near.x, near.y});
    const float first_x = (float)(place.x - corner.x), first_y = (float)(place.y - corner.y);
    pxi_motion sum = {{{0}}};
    float weights = 0;
    for (int row = 0; row < near.height; row++)
        for (int column = 0; column < near.width; column++) {
            const int64_t node = (near.y + row) * lattice->columns + near.x + column;
            if (lattice->states[node] != PXI_NODE_GOOD)
                continue;
            const float x = first_x - (float)column * spacing, y = first_y - (float)row * spacing;
            const float distance = (x * x + y * y) * per_area; /* squared, in nodes */
            if (distance == 0 || distance > FURTHEST_PREDICTOR)
                continue;
            const pxi_motion motion = pxi_motion_about(&lattice->fits[node].motion, x, y);
            if (pxi_squared_gap(&motion, &leading) > SAME_PREDICTION * SAME_PREDICTION)
                continue;
            /* The error of a continued motion grows with at least the square of the distance. */
            const float weight = 1 / (distance * distance);
            for (int term = 0; term < PXI_TERMS; term++)
                for (int axis = 0; axis < 2; axis++)
                    sum.terms[term][axis] += weight * motion.terms[term][axis];
            weights += weight;
        }
    if (weights == 0)
        return leading;
    for (int term = 0; term < PXI_TERMS; term++)
        for (int axis = 0; axis < 2; axis++)
            sum.terms[term][axis] *= 1 / weights;
    return sum;
}

bool pxi_predict(const pxi_lattice *lattice, pxi_place place, pxi_motion *motion)
{
    const pxi_cell middle = pxi_nearest_cell(lattice, place);
    pxi_cell source = middle;
    if (!pxi_good_fit(lattice, source)) {
        const pxh_rect near = pxi_cells_around(lattice, source, NEIGHBOURHOOD);
        float least = INFINITY;
        for (pxi_cell cell = {0, near.y}; cell.row < near.y + near.height; cell.row++)
            for (cell.column = near.x; cell.column < near.x + near.width; cell.column++)
                if (pxi_good_fit(lattice, cell) &&
                    pxi_squared_distance(lattice, cell, place) < least) {
                    least = pxi_squared_distance(lattice, cell, place);
                    source = cell;
                }
        if (least == INFINITY)
            return false;
    }
    *motion = pxi_squared_distance(lattice, source, place) > 0
                  ? pxi_predict_from(lattice, source, middle, place)
                  : pxi_continue_motion(lattice, source, place);
    return true;
}

/* The motion of a good neighbour that is not across a break, or else the node's own. */
static const pxi_motion *motion_beside(const pxi_lattice *lattice, const pxi_motion *own,
                                       pxi_cell cell)
{
    const pxi_fit *fit = pxi_good_fit(lattice, cell);
    const float most = MOST_STRAIN * (float)lattice->spacing;
    return fit && pxi_squared_gap(own, &fit->motion) <= most * most ? &fit->motion : own;
}

void pxi_difference_gradients(pxi_lattice *lattice)
{
    for (int64_t i = 0; i < lattice->used_count; i++) {
        const pxi_cell cell = pxi_cell_of(lattice, lattice->used[i]);
        pxi_motion *own = &lattice->fits[lattice->used[i]].motion;
        for (int by = 0; by < 2 && pxi_good_fit(lattice, cell); by++) {
            const pxi_motion *low =
                motion_beside(lattice, own, (pxi_cell){cell.column - !by, cell.row - by});
            const pxi_motion *high =
                motion_beside(lattice, own, (pxi_cell){cell.column + !by, cell.row + by});
            const int64_t distance = pxi_max((low != own) + (high != own), 1) * lattice->spacing;
            for (int axis = 0; axis < 2; axis++)
                own->terms[PXI_TERM_X + by][axis] =
                    (high->terms[PXI_TERM_1][axis] - low->terms[PXI_TERM_1][axis]) /
                    (float)distance;
        }
    }
}

typedef struct visit_task {
    void (*visit)(void *argument, int64_t item);
    void *argument;
    int64_t count;
} visit_task;

enum { VISITS_PER_JOB = 128, NANOSECONDS_PER_VISIT = 150 };

static pxh_status visit_some(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const visit_task *task = argument;
    for (int64_t i = job * VISITS_PER_JOB; i < pxi_min((job + 1) * VISITS_PER_JOB, task->count);
         i++)
        task->visit(task->argument, i);
    return PXH_OK;
}

pxh_status pxi_visit_each(pxh_context *context, int64_t count,
                          void (*visit)(void *argument, int64_t item), void *argument)
{
    visit_task task = {visit, argument, count};
    return pxi_parallel(context, pxi_divide_up(count, VISITS_PER_JOB),
                        (double)count * NANOSECONDS_PER_VISIT, visit_some, &task);
}
