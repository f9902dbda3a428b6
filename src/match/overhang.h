/* Upright positions at which part of the template lies outside the searched area. Their scores
 * cover the pixels that are inside. */
#pragma once

#include "match/matcher.h"

/* Offers the search the peaks among such positions that the options' `overhang` allows. A part owns
 * one if it owns the nearest pixel of the area. */
pxh_status pxi_search_overhang(pxh_context *context, const pxi_scope *scope, pxi_search *search);
