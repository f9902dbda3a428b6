/* The part of scan.c that is compiled for each type. It wants Element, Vector, Indices, LANES,
 * EACH_LANE and TYPED(name), and undefines them. */

#define IS_FLOAT ((Element)0.5 != 0)
#define LANE_BEFORE(lane, distance) ((lane) < (distance) ? (lane) : LANES + (lane) - (distance))
#define LAST_LANE(lane, unused) (LANES - 1)
#define MOVED_UP(vector, distance)                                                                 \
    SHUFFLE(Indices, (Vector){0}, vector, EACH_LANE(LANE_BEFORE, distance))

PXI_INLINE Vector TYPED(prefix)(Vector sums)
{
    sums += MOVED_UP(sums, 1);
    if (LANES > 2)
        sums += MOVED_UP(sums, 2);
    if (LANES > 4)
        sums += MOVED_UP(sums, 4);
    if (LANES > 8)
        sums += MOVED_UP(sums, 8);
    return sums;
}

/* Sums are `base` plus a running sum from `local`, which is returned. Integers need no base. */
PXI_INLINE Element TYPED(scan_row)(bool is_table, const Element *terms, int64_t width, Element base,
                                   Element local, Element *columns, char *sums)
{
    int64_t x = 0;
    if (width >= LANES) {
        Vector running = local - (Vector){0};
        for (; x + LANES <= width; x += LANES) {
            Vector vector, above;
            memcpy(&vector, terms + x, sizeof vector);
            const Vector prefix = TYPED(prefix)(vector);
            vector = IS_FLOAT ? (running + prefix) + base : running + prefix;
            running += SHUFFLE(Indices, prefix, prefix, EACH_LANE(LAST_LANE, 0));
            if (is_table) {
                memcpy(&above, columns + x, sizeof above);
                vector += above;
                memcpy(columns + x, &vector, sizeof vector);
            }
            memcpy(sums + x * (int64_t)sizeof(Element), &vector, sizeof vector);
        }
        local = running[0];
    }
    for (; x < width; x++) {
        local += terms[x];
        Element sum = IS_FLOAT ? local + base : local;
        if (is_table)
            sum = columns[x] += sum;
        memcpy(sums + x * (int64_t)sizeof sum, &sum, sizeof sum);
    }
    return local;
}

PXI_INLINE void TYPED(scan_rows)(bool is_table, pxi_scan_tile tile)
{
    for (int64_t y = 0; y < tile.height; y++) {
        pxi_carry carry = tile.carries ? tile.carries[y] : (pxi_carry){.real = {0, 0}};
        const Element local =
            TYPED(scan_row)(is_table, (const Element *)tile.terms + y * tile.width, tile.width,
                            IS_FLOAT ? (Element)carry.real.high : 0,
                            IS_FLOAT ? (Element)carry.real.low : (Element)carry.integer,
                            tile.columns, tile.sums + y * tile.row_stride);
        if (tile.carries && IS_FLOAT)
            tile.carries[y].real = pxi_long_sum_of(carry.real.high, (double)local);
        else if (tile.carries)
            tile.carries[y].integer = (uint64_t)local;
    }
}

static void TYPED(add_rows)(const Element *restrict terms, int64_t width, int64_t height,
                            Element *restrict columns)
{
    for (int64_t y = 0; y < height; y++)
        for (int64_t x = 0; x < width; x++)
            columns[x] += terms[y * width + x];
}

static void TYPED(scan)(const pxi_scan_tile *tile)
{
    if (!tile->sums)
        TYPED(add_rows)(tile->terms, tile->width, tile->height, tile->columns);
    else if (tile->columns)
        TYPED(scan_rows)(true, *tile);
    else
        TYPED(scan_rows)(false, *tile);
}

PXI_INLINE void TYPED(weigh)(int term, const Element *restrict values, pxh_rect rect,
                             Element *restrict terms)
{
    if (term == PXI_TERM_SQUARE) {
        for (int64_t i = 0; i < rect.width * rect.height; i++)
            terms[i] = values[i] * values[i];
        return;
    }
    const Element left = (Element)rect.x;
    for (int64_t y = 0; y < rect.height; y++, values += rect.width, terms += rect.width)
        for (int32_t x = 0; x < (int32_t)rect.width; x++)
            terms[x] =
                values[x] * (term == PXI_TERM_TIMES_X ? left + (Element)x : (Element)(rect.y + y));
}

#undef Element
#undef Vector
#undef Indices
#undef LANES
#undef EACH_LANE
#undef TYPED
