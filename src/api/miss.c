/* Saying in words why the closest place is no hit. */
#include <inttypes.h>
#include <stdio.h>

#include "api/options.h"
#include "match/template.h"

/* A place that scores less differs nearly everywhere. */
#define ALIKE 0.6

static void describe_flaw(const pxh_template *templ, const pxh_hit *closest, char *text,
                          size_t size)
{
    const int64_t x = llround(closest->flaw_at.x), y = llround(closest->flaw_at.y);
    if (closest->flaw == PXH_FLAW_COLOUR)
        snprintf(text, size, "its %s differs around (%" PRId64 ", %" PRId64 ")",
                 templ->channels > 1 ? "colour" : "brightness", x, y);
    else if (closest->flaw == PXH_FLAW_CONTRAST)
        snprintf(text, size, "its contrast differs, as if one were greyed out or veiled");
    else if (closest->score >= ALIKE)
        snprintf(text, size, "it differs around (%" PRId64 ", %" PRId64 ")", x, y);
    else
        snprintf(text, size, "it is not alike, with a score of only %.2f", closest->score);
}

static void describe_reason(const pxh_template *templ, const pxh_find_options *options,
                            const pxh_hit *closest, char *text, size_t size)
{
    const pxh_method method = templ->pattern.scoring.method;
    const bool verifies = pxi_keeps_only_copies(templ, options);
    const double threshold = options->threshold ? *options->threshold
                             : verifies         ? NAN
                                                : templ->default_threshold;
    if (pxi_similarity(method, closest->score) < pxi_similarity(method, threshold))
        snprintf(text, size, "its score is %.6g and the threshold is %g", closest->score,
                 threshold);
    else if (verifies && closest->flaw)
        describe_flaw(templ, closest, text, size);
    else if (options->tolerance && closest->difference > *options->tolerance)
        snprintf(text, size, "its difference is %.4g and the tolerance is %g", closest->difference,
                 *options->tolerance);
    else if (options->compete)
        snprintf(text, size, "another template fits it better");
    else
        snprintf(text, size, "its score of %.4g is too low", closest->score);
}

pxh_status pxh_describe_miss(const pxh_template *templ, const pxh_find_options *options,
                             const pxh_hit *closest, char *text, size_t size)
{
    PXI_REQUIRE(templ);
    PXI_REQUIRE(text);
    pxh_find_options chosen;
    PXI_TRY(pxi_read_find_options(options, &chosen));
    if (!closest) {
        snprintf(text, size, "no window has a score");
        return PXH_OK;
    }
    char pose[96] = "", reason[128];
    if (templ->has_poses)
        snprintf(pose, sizeof pose, " at angle %.1f and scale %.3g", closest->angle,
                 closest->scale);
    describe_reason(templ, &chosen, closest, reason, sizeof reason);
    snprintf(text, size, "closest: (%" PRId64 ", %" PRId64 ")%s, but %s", closest->x, closest->y,
             pose, reason);
    return PXH_OK;
}
