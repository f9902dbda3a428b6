#include "api/options.h"

pxh_status pxi_read_find_options(const pxh_find_options *given, pxh_find_options *options)
{
    *options = (pxh_find_options)PXH_FIND_OPTIONS_INIT;
    PXI_TRY(pxi_read_options(given, options));
    if (options->threshold && isnan(*options->threshold))
        return PXI_FAIL(PXH_ERROR_VALUE, "threshold is NaN");
    if (options->tolerance && !(*options->tolerance >= 0))
        return PXI_FAIL(PXH_ERROR_VALUE, "tolerance must be 0 or more, not %g",
                        *options->tolerance);
    if (options->limit < 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "limit is negative");
    if (!(options->overlap >= 0 && options->overlap <= 1))
        return PXI_FAIL(PXH_ERROR_VALUE, "overlap must be from 0 to 1, not %g", options->overlap);
    if (options->overhang && !(*options->overhang >= 0 && *options->overhang < 1))
        return PXI_FAIL(PXH_ERROR_VALUE, "overhang must be at least 0 and under 1, not %g",
                        *options->overhang);
    if ((unsigned)options->verify > PXH_VERIFY_EXPLAIN)
        return PXI_FAIL(PXH_ERROR_VALUE, "verify mode %d does not exist", (int)options->verify);
    return PXH_OK;
}

pxh_status pxi_check_options_suit(const pxh_template *templ, const pxh_find_options *options)
{
    const pxh_method method = templ->pattern.scoring.method;
    const char *name = pxh_method_name(method);
    if (!options->threshold && isnan(templ->default_threshold) && !options->limit)
        return PXI_FAIL(PXH_ERROR_VALUE, "method %s needs a threshold or a limit", name);
    const bool is_share = pxi_is_cosine(method) || !isnan(templ->default_threshold);
    if (is_share && options->threshold && *options->threshold > 1)
        return PXI_FAIL(PXH_ERROR_VALUE, "the threshold is %g, but no score of %s is above 1",
                        *options->threshold, name);
    if (options->verify == PXH_VERIFY_ON && !pxi_is_correlation(method))
        return PXI_FAIL(PXH_ERROR_VALUE, "only zncc can verify its hits, not %s", name);
    return PXH_OK;
}

bool pxi_keeps_only_copies(const pxh_template *templ, const pxh_find_options *options)
{
    return pxi_is_correlation(templ->pattern.scoring.method) &&
           (options->verify == PXH_VERIFY_ON ||
            (options->verify == PXH_VERIFY_AUTO && !options->threshold));
}

double pxi_least_similarity(const pxh_template *templ, const pxh_find_options *options)
{
    const double threshold = options->threshold ? *options->threshold : templ->default_threshold;
    return isnan(threshold) ? -INFINITY : pxi_similarity(templ->pattern.scoring.method, threshold);
}
