/* The part of fold.c that is compiled for each accumulator. It wants Element and TYPED(name), and
 * undefines them; and FOLD(a, b) and RANKED(ranking, element). */

PXI_INLINE Element TYPED(fold)(Element a, Element b)
{
    return FOLD(a, b);
}

PXI_INLINE Element TYPED(read)(const char *row, int64_t index, pxi_ranking ranking)
{
    (void)ranking;
    Element element;
    memcpy(&element, row + index * (int64_t)sizeof element, sizeof element);
    return RANKED(ranking, element);
}

static void TYPED(rows)(const char *restrict first, int64_t row_stride, int64_t rows, int64_t count,
                        pxi_ranking ranking, void *restrict accumulators)
{
    Element *columns = accumulators;
    int64_t y = 0;
    for (; y + 4 <= rows; y += 4) {
        const char *row = first + y * row_stride;
        for (int64_t i = 0; i < count; i++) {
            const Element upper = TYPED(fold)(TYPED(read)(row, i, ranking),
                                              TYPED(read)(row + row_stride, i, ranking));
            const Element lower = TYPED(fold)(TYPED(read)(row + 2 * row_stride, i, ranking),
                                              TYPED(read)(row + 3 * row_stride, i, ranking));
            columns[i] = TYPED(fold)(columns[i], TYPED(fold)(upper, lower));
        }
    }
    for (; y < rows; y++)
        for (int64_t i = 0; i < count; i++)
            columns[i] = TYPED(fold)(columns[i], TYPED(read)(first + y * row_stride, i, ranking));
}

PXI_INLINE void TYPED(fold_groups)(const Element *restrict from, int64_t count, int64_t width,
                                   int64_t channels, Element *restrict to)
{
    for (int64_t i = 0; i < count; i++) {
        for (int64_t channel = 0; channel < channels; channel++) {
            const Element *group = from + i * width * channels + channel;
            Element result = group[0];
            for (int64_t x = 1; x < width; x++)
                result = TYPED(fold)(result, group[x * channels]);
            to[i * channels + channel] = result;
        }
    }
}

static void *TYPED(columns)(void *columns, int64_t count, int64_t width, int64_t channels,
                            void *spare)
{
    while (width > 1) {
        /* Constant factors compile to vector shuffles. */
        const bool has_pairs = width % 2 == 0 && (channels == 1 || channels == 3 || channels == 4);
        const int64_t factor = has_pairs ? 2 : channels == 1 && width % 3 == 0 ? 3 : width;
        width /= factor;
        if (has_pairs && channels == 3)
            TYPED(fold_groups)(columns, count * width, 2, 3, spare);
        else if (has_pairs && channels == 4)
            TYPED(fold_groups)(columns, count * width, 2, 4, spare);
        else if (channels > 1)
            TYPED(fold_groups)(columns, count, factor, channels, spare);
        else if (factor == 2)
            TYPED(fold_groups)(columns, count * width, 2, 1, spare);
        else if (factor == 3)
            TYPED(fold_groups)(columns, count * width, 3, 1, spare);
        else
            TYPED(fold_groups)(columns, count, factor, 1, spare);
        void *const used = columns;
        columns = spare;
        spare = used;
    }
    return columns;
}

#ifdef UNRANKED
static void TYPED(unrank)(void *accumulators, int64_t count, pxi_ranking ranking)
{
    Element *keys = accumulators;
    for (int64_t i = 0; i < count; i++)
        keys[i] = UNRANKED(ranking, keys[i]);
}

static const pxi_fold_steps TYPED(steps) = {TYPED(rows), TYPED(columns), TYPED(unrank)};
#else
static const pxi_fold_steps TYPED(steps) = {TYPED(rows), TYPED(columns), NULL};
#endif

#undef Element
#undef TYPED
