/* A radix sort from the top, on each part of the order in turn. It deals the candidates into about
 * as many buckets, spread over their keys' range, so most are in place after one pass. */
#include "match/select/order.h"

enum { BY_SIMILARITY, BY_DIFFERENCE, BY_PLACE, KEYS };
enum { FEW = 12, MOST_BUCKET_BITS = 12, CANDIDATES_PER_POLL = 1 << 16 };

/* Orders as the values do. */
static uint64_t key_of_real(double value)
{
    uint64_t bits = 0;
    value += 0.0; /* -0 ties with 0 */
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

PXI_INLINE uint64_t key_of(const pxi_candidate *item, int key)
{
    const int64_t most_overhang = PXH_MAX_TEMPLATE_PIXELS;
    return key == BY_SIMILARITY ? ~key_of_real(item->similarity)
           : key == BY_DIFFERENCE
               ? key_of_real(item->difference)
               : (uint64_t)pxi_place_number(item->x + most_overhang, item->y + most_overhang);
}

PXI_INLINE pxh_status poll_now_and_then(pxh_context *context, size_t done)
{
    return (done + 1) % CANDIDATES_PER_POLL == 0 && context ? pxi_poll_interrupt(context) : PXH_OK;
}

static pxh_status insertion_sort(pxh_context *context, pxi_candidate *items, size_t count)
{
    for (size_t next = 1; next < count; next++) {
        PXI_TRY(poll_now_and_then(context, next));
        const pxi_candidate item = items[next];
        size_t at = next;
        for (; at > 0 && pxi_candidate_precedes(&item, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
    return PXH_OK;
}

static bool is_sorted(const pxi_candidate *items, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (pxi_candidate_precedes(&items[i], &items[i - 1]))
            return false;
    return true;
}

typedef struct dealing {
    int key, shift;
    uint64_t least;
    size_t buckets;
} dealing;

PXI_INLINE size_t bucket_of(const dealing *deal, const pxi_candidate *item)
{
    return (key_of(item, deal->key) - deal->least) >> deal->shift;
}

/* By the first key from `key` on in which the items differ; they are not in order. */
static dealing plan_dealing(const pxi_candidate *items, size_t count, int key)
{
    uint64_t least = UINT64_MAX, greatest = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t value = key_of(&items[i], key);
        least = value < least ? value : least;
        greatest = value > greatest ? value : greatest;
    }
    if (least == greatest && key + 1 < KEYS)
        return plan_dealing(items, count, key + 1);
    const int bits = (int)pxi_min(MOST_BUCKET_BITS, 64 - __builtin_clzll(count));
    const int shift = (int)pxi_max(0, 64 - __builtin_clzll((greatest - least) | 1) - bits);
    return (dealing){key, shift, least, ((greatest - least) >> shift) + 1};
}

/* Not inlined, so that the counts leave the stack before the buckets are sorted. */
__attribute__((noinline)) static pxh_status deal_out(pxh_context *context, const dealing *deal,
                                                     pxi_candidate *items, size_t count,
                                                     pxi_candidate *spare)
{
    uint32_t starts[(1 << MOST_BUCKET_BITS) + 1];
    memset(starts, 0, (deal->buckets + 1) * sizeof *starts);
    for (size_t i = 0; i < count; i++) {
        PXI_TRY(poll_now_and_then(context, i));
        starts[bucket_of(deal, &items[i]) + 1]++;
    }
    for (size_t bucket = 1; bucket < deal->buckets; bucket++)
        starts[bucket] += starts[bucket - 1];
    for (size_t i = 0; i < count; i++) {
        PXI_TRY(poll_now_and_then(context, i));
        spare[starts[bucket_of(deal, &items[i])]++] = items[i];
    }
    memcpy(items, spare, count * sizeof *items);
    return PXH_OK;
}

/* Leaves each item among at most FEW that share its place. */
static pxh_status sort_roughly(pxh_context *context, pxi_candidate *items, size_t count, int key,
                               pxi_candidate *spare)
{
    if (is_sorted(items, count))
        return PXH_OK;
    const dealing deal = plan_dealing(items, count, key);
    PXI_TRY(deal_out(context, &deal, items, count, spare));
    for (size_t first = 0, polled = 0; first + FEW < count;) {
        const size_t bucket = bucket_of(&deal, &items[first]);
        size_t end = first + FEW;
        if (bucket_of(&deal, &items[end]) != bucket) {
            first++;
            continue;
        }
        while (end < count && bucket_of(&deal, &items[end]) == bucket)
            end++;
        PXI_TRY(sort_roughly(context, items + first, end - first, deal.key, spare));
        first = end;
        if (context && first - polled > CANDIDATES_PER_POLL) {
            PXI_TRY(pxi_poll_interrupt(context));
            polled = first;
        }
    }
    return PXH_OK;
}

pxh_status pxi_sort_candidates(pxh_context *context, pxi_candidate *items, size_t count)
{
    if (count > FEW) {
        pxi_candidate *spare = pxi_allocate(count * sizeof *spare);
        if (!spare)
            return PXH_ERROR_MEMORY;
        const pxh_status status = sort_roughly(context, items, count, BY_SIMILARITY, spare);
        pxi_free(spare);
        PXI_TRY(status);
    }
    return insertion_sort(context, items, count);
}
