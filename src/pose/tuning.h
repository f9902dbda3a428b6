/* Every tuned coefficient of the correlation pose search. bench/pose_recall.py measures what they
 * find, and the pose rows of the benchmarks what they cost.
 *
 * A cell is the mean of a square of the image's pixels. A stage's cutoff is the least score with
 * which a hypothesis goes on. Costs are in taps for each pixel of the image, over all poses. */
#pragma once

/* ---- Planning ---- */

#define PXI_POSE_SPACING 0.9     /* in cells, between poses, at the template's typical radius */
#define PXI_LONGEST_SPACING 0.25 /* in radians, and in log scale */
#define PXI_CELL_BLUR 1.5        /* in cells: a cell's mean over its phases is about this wide */
#define PXI_CELL_INSET 0.9       /* in cells: this keeps the background out of a cell */
#define PXI_POINT_INSET 1.1      /* the same for a point, which is sampled between cells */
#define PXI_CELL_OUTSET 0.2      /* in cells: how far an extended template passes its border */
#define PXI_BACKGROUND 0.3   /* the share of the border's contrast that is taken to go on past it */
#define PXI_LEAST_TAPS 40    /* of a coarse template that stands out from chance... */
#define PXI_SIGNIFICANCE 2.0 /* ...by this many standard deviations */
#define PXI_LONE_SIGNIFICANCE 1.5  /* or by this many, if it has no other angles to beat */
#define PXI_LEAST_SIGNIFICANCE 0.8 /* with less, a level gives way to an extended one */
#define PXI_MOST_TAPS 160          /* a coarse template with more cells keeps the most telling */
#define PXI_AMPLE_SHARE 0.45    /* of the variance. A level that sees less takes finer cells... */
#define PXI_SPARE_COST 40       /* ...if they cost no more than this */
#define PXI_MOST_COST 2000      /* no level takes cells that cost more... */
#define PXI_INNER_COST 16000    /* ...or than this, if the template's inside holds... */
#define PXI_INNER_SHARE 0.6     /* ...this share of its variance */
#define PXI_OUTLINE_SHARE 0.15  /* with less inside, a template's contrast is all at its outline */
#define PXI_FIRM_SHARE 0.33     /* a level is firm if it sees this much... */
#define PXI_FIRM_STIFFNESS 0.08 /* ...and any move of a cell changes this share of that */
#define PXI_EXTENDED_SHARE 0.3  /* the most that an extended template is trusted to see */
#define PXI_LEAST_POINTS 60     /* a stage with fewer is skipped for a finer one */
#define PXI_MOST_POINTS 256     /* a stage with more keeps the most telling */
#define PXI_FINE_DETAIL 0.1     /* of the variance: with less unseen, cells of two pixels suffice */

/* ---- The colour test, which bench/pose_copies.py measures ---- */

#define PXI_LIMIT_INSET 1.0    /* in cells: this keeps the background out of a tested cell */
#define PXI_TINT_INSET 1.0     /* in pixels, more: the background's tint spreads inward */
#define PXI_LEAST_CONTRAST 0.5 /* the least share of their contrast that a copy keeps */
#define PXI_SHARPENING 1.0     /* what a cell of one template pixel adds to its range, as a share */
#define PXI_TINTED_POSES 8     /* a level with fewer would gain less than the tints' cells cost */

/* ---- Cutoffs and ranking ---- */

#define PXI_USUAL_THRESHOLD 0.8 /* what plans assume, and where a search for the best starts */
#define PXI_SURE_SCORE 0.85     /* a search at that threshold is trusted to find this */
#define PXI_OPEN_THRESHOLD 0.5  /* below this, a search with a limit follows a beam */
#define PXI_ERROR_EXCESS                                                                           \
    1.6 /* the part that cells cover may hold this times its share of the error... */
#define PXI_LEAST_COVER 0.3     /* ...and at least this much */
#define PXI_SCAN_SLACK 0.95     /* on the scan's cutoff */
#define PXI_STAGE_SLACK 0.92    /* on a stage's */
#define PXI_CUTOFF_CEILING 0.88 /* as a share of the threshold */
#define PXI_SEED_SHARE 0.78     /* of the best rival's lead over the cutoff, which a seed needs */
#define PXI_RIVAL_SHARE 0.65    /* the same, after a stage */
#define PXI_CLEAR_LEAD 0.01     /* with the unseen detail: a neighbour this far ahead stays ahead */
#define PXI_SAME_PEAK 0.4       /* in cells: fits that end this close have found the same peak */
#define PXI_BEAM_WIDTH 5        /* hypotheses that a beam follows in a neighbourhood... */
#define PXI_BEAM_CELLS 12       /* ...of at least this many cells each way */
#define PXI_UPRIGHT_SCORE 0.95  /* the exact search adds the upright places that score this... */
#define PXI_TURNED_SCORE 0.99   /* ...and those at other quarter turns that score this */

/* ---- Refinement ---- */

#define PXI_STAGE_STEPS 4
#define PXI_STAGE_PRECISION 0.2 /* in cells: a shorter step ends a fit */
#define PXI_LAST_STEPS 16
#define PXI_LAST_PRECISION 0.002
#define PXI_DRIFT 2.0           /* in cells: the furthest that one fit moves a centre */
#define PXI_LEADERS 3           /* only so many hypotheses restart... */
#define PXI_LEADER_CELLS 6      /* ...within this many cells each way */
#define PXI_RESTART_SCORE 0.9   /* of the threshold: the least former score for a restart */
#define PXI_RESTART_LOSS 0.03   /* the least loss of score that calls for one */
#define PXI_RESTART_SPACING 1.3 /* in cells */
#define PXI_RESTART_ROUNDS 3
#define PXI_BORDER_WIDTH 1.5  /* in pixels */
#define PXI_BORDER_LOSS 0.008 /* the least score that a border must cost to be moved */
#define PXI_NOTABLE_GAIN 0.002

/* ---- Within kernels ---- */

#define PXI_TIE_BREAK 0.001F   /* added to the scan's scores in even columns, and in even rows */
#define PXI_LONGEST_STEP 1.0F  /* in cells */
#define PXI_TRUSTED_STEP 0.05F /* below this, samples that enter and leave outweigh the gain */
#define PXI_DAMPING 1e-3  /* holds still what the template cannot show, such as a disc's angle */
#define PXI_OPTIMISM 2.0F /* how far the gain to come may exceed one step's forecast */
#define PXI_PATIENCE 0.1F /* the share of its cutoff that a fit may lack at its first step */
#define PXI_NEGLIGIBLE_GAIN 0.002F /* as a share of what the score lacks of 1 */
