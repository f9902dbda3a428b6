/* The memory of recent scores, and the windows that it spares: flat ones, and repeats. */
#include "cpu/exact/scorer.h"

struct pxi_memo {
    pxi_score score;
    int32_t x, y;
    bool is_flat;
    int8_t repeat; /* if not 0, the window equals the one pxi_shifts[repeat - 1] away */
};

static int64_t power_of_two_from(int64_t least)
{
    int64_t power = 1;
    while (power < least)
        power *= 2;
    return power;
}

pxh_status pxi_start_scorer(const pxi_exact *exact, pxi_arena *scratch, int64_t columns,
                            int64_t rows, pxi_scorer *scorer)
{
    *scorer = (pxi_scorer){.exact = exact,
                           .column_mask = power_of_two_from(columns) - 1,
                           .row_mask = power_of_two_from(rows) - 1};
    const int64_t memos = (scorer->column_mask + 1) * (scorer->row_mask + 1);
    PXI_TRY(pxi_take_window_buffer(exact, scratch, &scorer->buffer));
    PXI_TAKE(scorer->memos, scratch, memos);
    memset(scorer->memos, 0x80, sizeof *scorer->memos * (size_t)memos); /* matches no position */
    return PXH_OK;
}

static pxi_score score_window(pxi_scorer *scorer, const pxi_exact_pattern *prepared, int64_t x,
                              int64_t y)
{
    scorer->windows_summed++;
    return pxi_score_window(scorer->exact, prepared, x, y, scorer->buffer);
}

static struct pxi_memo *slot_for(const pxi_scorer *scorer, int64_t x, int64_t y)
{
    return &scorer->memos[(y & scorer->row_mask) * (scorer->column_mask + 1) +
                          (x & scorer->column_mask)];
}

static const struct pxi_memo *recall(const pxi_scorer *scorer, int64_t x, int64_t y)
{
    const struct pxi_memo *memo = slot_for(scorer, x, y);
    return memo->x == x && memo->y == y ? memo : NULL;
}

static const struct pxi_memo *recall_flat(const pxi_scorer *scorer, int64_t x, int64_t y)
{
    const struct pxi_memo *memo = recall(scorer, x, y);
    return memo && memo->is_flat ? memo : NULL;
}

static bool pixels_match(const pxh_image *image, const char *a, const char *b)
{
    for (int64_t i = 0; i < image->channels * image->channel_stride; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

static bool area_matches(const pxh_image *image, pxh_rect area, const char *pixel)
{
    for (int64_t y = area.y + area.height - 1; y >= area.y; y--) {
        const char *row = pxi_pixel_at(image, area.x, y);
        if (!pixels_match(image, row, pixel) ||
            (area.width > 1 && memcmp(row, row + image->pixel_stride,
                                      (size_t)pxi_bytes_spanned(image, area.width - 1)) != 0))
            return false;
    }
    return true;
}

/* Scores and remembers the window if it is flat. A flat neighbour vouches for all but an edge of
 * it, and has its score. */
static const struct pxi_memo *score_if_flat(pxi_scorer *scorer, int64_t x, int64_t y)
{
    const pxh_image *image = &scorer->exact->image;
    const int64_t width = scorer->exact->templ->width, height = scorer->exact->templ->height;
    const char *first = pxi_pixel_at(image, x, y);
    if (!pixels_match(image, first, pxi_pixel_at(image, x + width - 1, y + height - 1)))
        return NULL;
    const struct pxi_memo *left = width > 1 ? recall_flat(scorer, x - 1, y) : NULL;
    const struct pxi_memo *above = height > 1 ? recall_flat(scorer, x, y - 1) : NULL;
    const int64_t known_x = left ? width - 1 : 0, known_y = above ? height - 1 : 0;
    if (!(left && above) &&
        !area_matches(image, pxi_rect(x + known_x, y + known_y, width - known_x, height - known_y),
                      first))
        return NULL;
    const pxi_score score = left    ? left->score
                            : above ? above->score
                                    : score_window(scorer, &scorer->exact->scored, x, y);
    struct pxi_memo *memo = slot_for(scorer, x, y);
    *memo = (struct pxi_memo){score, (int32_t)x, (int32_t)y, true, 0};
    return memo;
}

static int repeat_of(const pxi_scorer *scorer, int64_t x, int64_t y)
{
    const struct pxi_memo *memo = recall(scorer, x, y);
    return memo ? memo->repeat : 0;
}

/* Remembers the score of the window a shift away, if that is known and equal. Windows above and to
 * the left that repeat by the same shift vouch for the pixels that they cover. */
static const struct pxi_memo *try_shift(pxi_scorer *scorer, int64_t x, int64_t y, int repeat)
{
    const pxi_shift by = pxi_shifts[repeat - 1];
    const struct pxi_memo *earlier = recall(scorer, x + by.x, y + by.y);
    if (!earlier)
        return NULL;
    const int64_t width = scorer->exact->templ->width, height = scorer->exact->templ->height;
    const int64_t up = pxi_max(-by.y, 1);
    const int64_t rows = repeat_of(scorer, x, y - up) == repeat ? pxi_min(up, height) : height;
    const int64_t columns = repeat_of(scorer, x - 1, y) == repeat ? 1 : width;
    if (!pxi_area_repeats(&scorer->exact->image,
                          pxi_rect(x + width - columns, y + height - rows, columns, rows), by))
        return NULL;
    struct pxi_memo *memo = slot_for(scorer, x, y);
    *memo = (struct pxi_memo){earlier->score, (int32_t)x, (int32_t)y, false, (int8_t)repeat};
    return memo;
}

/* Trying every shift costs about a small window's score. So where the windows just before repeat
 * nothing, it is tried only now and then. */
static const struct pxi_memo *score_if_repeat(pxi_scorer *scorer, int64_t x, int64_t y)
{
    enum { COLUMNS_PER_TRY = 8 };
    const int left = repeat_of(scorer, x - 1, y);
    const int likeliest = left ? left : repeat_of(scorer, x, y - 1);
    if (!likeliest && x % COLUMNS_PER_TRY != 0 && recall(scorer, x - 1, y))
        return NULL;
    const struct pxi_memo *known = likeliest ? try_shift(scorer, x, y, likeliest) : NULL;
    for (int repeat = 1; !known && repeat <= PXI_SHIFTS; repeat++)
        known = try_shift(scorer, x, y, repeat);
    return known;
}

bool pxi_window_is_flat(pxi_scorer *scorer, int64_t x, int64_t y)
{
    return score_if_flat(scorer, x, y) != NULL;
}

void pxi_remember_score(pxi_scorer *scorer, int64_t x, int64_t y, pxi_score score)
{
    *slot_for(scorer, x, y) = (struct pxi_memo){score, (int32_t)x, (int32_t)y, false, 0};
}

static pxi_score score_at(pxi_scorer *scorer, int64_t x, int64_t y)
{
    const struct pxi_memo *known = recall(scorer, x, y);
    if (!known)
        known = score_if_flat(scorer, x, y);
    if (!known && scorer->row_mask >= PXI_LONGEST_SHIFT)
        known = score_if_repeat(scorer, x, y);
    if (known)
        return known->score;
    const pxi_score score = score_window(scorer, &scorer->exact->scored, x, y);
    pxi_remember_score(scorer, x, y, score);
    return score;
}

double pxi_similarity_at(pxi_scorer *scorer, int64_t x, int64_t y)
{
    return pxi_similarity(scorer->exact->templ->pattern.scoring.method,
                          score_at(scorer, x, y).value);
}

pxi_candidate pxi_candidate_at(pxi_scorer *scorer, int64_t x, int64_t y)
{
    const pxi_scoring *scoring = &scorer->exact->templ->pattern.scoring;
    pxi_score score = score_at(scorer, x, y);
    if (scoring->is_glyph)
        score.difference = score_window(scorer, &scorer->exact->colours, x, y).difference;
    return (pxi_candidate){pxi_similarity(scoring->method, score.value), score.difference,
                           (int32_t)x, (int32_t)y};
}
