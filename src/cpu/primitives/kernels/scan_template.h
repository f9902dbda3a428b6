/* The part of scan.c that is compiled for each type. It wants Element, Vector, Indices, LANES,
 * EACH_LANE and TYPED(name), and undefines them. */

#define IS_FLOAT ((Element)0.5 != 0)
#define IS_POWER_OF_TWO(number) (((number) & ((number)-1)) == 0)
#define LANE_BEFORE(lane, distance) ((lane) < (distance) ? (lane) : LANES + (lane) - (distance))
#define MOVED_UP(vector, distance)                                                                 \
    SHUFFLE(Indices, (Vector){0}, vector, EACH_LANE(LANE_BEFORE, distance))

PXI_INLINE Vector TYPED(prefix)(int64_t channels, Vector sums)
{
#define ADD_LANES(distance)                                                                        \
    if ((distance) < LANES && (distance) % channels == 0 &&                                        \
        IS_POWER_OF_TWO((distance) / channels))                                                    \
    sums += MOVED_UP(sums, distance)
    ADD_LANES(1);
    ADD_LANES(2);
    ADD_LANES(3);
    ADD_LANES(4);
    ADD_LANES(6);
    ADD_LANES(8);
    ADD_LANES(12);
    return sums;
}

/* The running sums for each lane of the next vector. */
PXI_INLINE Vector TYPED(advance)(int64_t channels, Vector running, Vector prefix)
{
#define LAST_OF_CHANNEL(lane, channels) ((4 * LANES - (channels) + (lane) % (channels)) % LANES)
#define CARRIED(sums, channels) SHUFFLE(Indices, sums, sums, EACH_LANE(LAST_OF_CHANNEL, channels))
    const Vector sums = running + prefix;
    return channels == 1   ? running + CARRIED(prefix, 1)
           : channels == 2 ? running + CARRIED(prefix, 2)
           : channels == 3 ? CARRIED(sums, 3)
                           : running + CARRIED(prefix, 4);
}

/* Sums are `base` plus a running sum from `local`, which is returned. Integers need no base. */
PXI_INLINE Element TYPED(scan_row)(bool is_table, int64_t channels, const Element *terms,
                                   int64_t width, Element base, Element local, Element *columns,
                                   char *sums)
{
    Element locals[PXI_SCAN_MAX_CHANNELS] = {local};
    int64_t x = 0;
    if (width >= LANES && channels <= LANES) {
        Vector running = local - (Vector){0};
        for (; x + LANES <= width; x += LANES) {
            Vector vector, above;
            memcpy(&vector, terms + x, sizeof vector);
            const Vector prefix = TYPED(prefix)(channels, vector);
            vector = IS_FLOAT ? (running + prefix) + base : running + prefix;
            running = TYPED(advance)(channels, running, prefix);
            if (is_table) {
                memcpy(&above, columns + x, sizeof above);
                vector += above;
                memcpy(columns + x, &vector, sizeof vector);
            }
            memcpy(sums + x * (int64_t)sizeof(Element), &vector, sizeof vector);
        }
        for (int64_t i = 0; i < channels; i++)
            locals[i] = running[i];
    }
    for (; x < width; x++) {
        local = locals[0] + terms[x];
        for (int64_t i = 1; i < channels; i++)
            locals[i - 1] = locals[i];
        locals[channels - 1] = local;
        Element sum = IS_FLOAT ? local + base : local;
        if (is_table)
            sum = columns[x] += sum;
        memcpy(sums + x * (int64_t)sizeof sum, &sum, sizeof sum);
    }
    return locals[0];
}

PXI_INLINE void TYPED(scan_rows)(bool is_table, int64_t channels, pxi_scan_tile tile)
{
    for (int64_t y = 0; y < tile.height; y++) {
        pxi_carry carry = tile.carries ? tile.carries[y] : (pxi_carry){.real = {0, 0}};
        const Element local =
            TYPED(scan_row)(is_table, channels, (const Element *)tile.terms + y * tile.width,
                            tile.width, IS_FLOAT ? (Element)carry.real.high : 0,
                            IS_FLOAT ? (Element)carry.real.low : (Element)carry.integer,
                            tile.columns, tile.sums + y * tile.row_stride);
        if (tile.carries && IS_FLOAT)
            tile.carries[y].real = pxi_long_sum_of(carry.real.high, (double)local);
        else if (tile.carries)
            tile.carries[y].integer = (uint64_t)local;
    }
}

PXI_INLINE void TYPED(add_rows)(const Element *restrict terms, int64_t width, int64_t height,
                                Element *restrict columns)
{
    for (int64_t y = 0; y < height; y++)
        for (int64_t x = 0; x < width; x++)
            columns[x] += terms[y * width + x];
}

PXI_INLINE void TYPED(extend_table)(int64_t channels, pxi_scan_tile tile)
{
    if (tile.sums)
        TYPED(scan_rows)(true, channels, tile);
    else
        TYPED(add_rows)(tile.terms, tile.width, tile.height, tile.columns);
}

/* With a constant width, the row above stays in registers. */
PXI_INLINE void TYPED(scan_narrow_table)(int64_t width, pxi_scan_tile tile)
{
    Element held[NARROW_TABLE];
    void *columns = tile.columns;
    memcpy(held, columns, (size_t)width * sizeof *held);
    tile.width = width;
    tile.carries = NULL;
    tile.columns = held;
    TYPED(extend_table)(1, tile);
    memcpy(columns, held, (size_t)width * sizeof *held);
}

static void TYPED(scan_table)(const pxi_scan_tile *tile)
{
    switch (tile->channels) {
    case 2: TYPED(extend_table)(2, *tile); return;
    case 3: TYPED(extend_table)(3, *tile); return;
    case 4: TYPED(extend_table)(4, *tile); return;
    default: break;
    }
    switch (tile->carries ? 0 : tile->width) {
    case 1: TYPED(scan_narrow_table)(1, *tile); return;
    case 2: TYPED(scan_narrow_table)(2, *tile); return;
    case 3: TYPED(scan_narrow_table)(3, *tile); return;
    case 4: TYPED(scan_narrow_table)(4, *tile); return;
    case 5: TYPED(scan_narrow_table)(5, *tile); return;
    case 6: TYPED(scan_narrow_table)(6, *tile); return;
    case 7: TYPED(scan_narrow_table)(7, *tile); return;
    case 8: TYPED(scan_narrow_table)(8, *tile); return;
    default: break;
    }
    TYPED(extend_table)(1, *tile);
}

static void TYPED(scan)(const pxi_scan_tile *tile)
{
    if (tile->columns)
        TYPED(scan_table)(tile);
    else
        TYPED(scan_rows)(false, 1, *tile);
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
