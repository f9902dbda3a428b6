#include "search/print.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "terminal.h"
#include "text.h"

void print_header(const printer *print)
{
    if (print->format == FORMAT_CSV)
        puts("image,template,x,y,width,height,score,difference,center_x,center_y,angle,scale,"
             "corner0_x,corner0_y,corner1_x,corner1_y,corner2_x,corner2_y,corner3_x,corner3_y,"
             "mismatch,mirrored,stretch,page");
}

static void print_csv(const char *image, int64_t page, const char *templ, const pxh_hits *hits)
{
    g_autofree char *image_field = csv_path(image);
    g_autofree char *template_field = csv_path(templ);
    for (size_t i = 0; i < hits->count && !ferror(stdout); i++) {
        const pxh_hit *hit = &hits->items[i];
        const double numbers[] = {hit->score,    hit->difference, hit->center.x,
                                  hit->center.y, hit->angle,      hit->scale};
        printf("%s,%s,%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64, image_field, template_field,
               hit->x, hit->y, hit->width, hit->height);
        for (size_t j = 0; j < G_N_ELEMENTS(numbers); j++)
            printf(",%s", exact_number(numbers[j]).text);
        for (size_t j = 0; j < G_N_ELEMENTS(hit->corners); j++)
            printf(",%s,%s", exact_number(hit->corners[j].x).text,
                   exact_number(hit->corners[j].y).text);
        printf(",%s,%s,%s,%" PRId64 "\n",
               isnan(hit->mismatch) ? "" : exact_number(hit->mismatch).text,
               hit->mirrored ? "true" : "false", exact_number(hit->stretch).text, page);
    }
}

json_t *json_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

static json_t *json_point(pxh_point point)
{
    return json_pack("[oo]", json_number(point.x), json_number(point.y));
}

static void print_json(const char *image, int64_t page, const char *templ, const pxh_hits *hits)
{
    g_autofree char *image_text = valid_text(image);
    g_autofree char *template_text = valid_text(templ);
    json_set_alloc_funcs(g_malloc, g_free); /* which never return NULL */
    for (size_t i = 0; i < hits->count && !ferror(stdout); i++) {
        const pxh_hit *hit = &hits->items[i];
        json_auto_t *object = json_pack(
            "{ss ss sI sI sI sI so so so so so s[oooo] so sb so sI}", "image", image_text,
            "template", template_text, "x", (json_int_t)hit->x, "y", (json_int_t)hit->y, "width",
            (json_int_t)hit->width, "height", (json_int_t)hit->height, "score",
            json_number(hit->score), "difference", json_number(hit->difference), "center",
            json_point(hit->center), "angle", json_number(hit->angle), "scale",
            json_number(hit->scale), "corners", json_point(hit->corners[0]),
            json_point(hit->corners[1]), json_point(hit->corners[2]), json_point(hit->corners[3]),
            "mismatch", json_number(hit->mismatch), "mirrored", hit->mirrored, "stretch",
            json_number(hit->stretch), "page", (json_int_t)page);
        g_autofree char *line = json_dumps(object, 0);
        puts(line);
    }
}

char *name_prefix(const char *path, bool is_wanted)
{
    g_autofree char *name = printable_text(path);
    return is_wanted ? g_strconcat(style(stdout, STYLE_NAME), name, style(stdout, STYLE_PLAIN),
                                   ": ", NULL)
                     : g_strdup("");
}

number_text short_score(double score)
{
    number_text made;
    const bool is_plain = score == 0 || (fabs(score) >= 0.01 && fabs(score) < 100);
    snprintf(made.text, sizeof made.text, is_plain ? "%.4f" : "%.6g", score);
    return made;
}

static void print_pose(const printer *print, const pxh_hit *hit)
{
    if (print->shows_pose)
        printf(" angle=%.2f scale=%.3f", hit->angle, hit->scale);
    if (hit->stretch != 1)
        printf(" stretch=%.3f", hit->stretch);
    if (hit->mirrored)
        fputs(" mirrored", stdout);
}

static void print_text(const printer *print, const char *image, const char *templ,
                       const pxh_hits *hits)
{
    g_autofree char *image_prefix = name_prefix(image, print->names_image);
    g_autofree char *template_prefix = name_prefix(templ, print->names_template);
    if (print->format == FORMAT_COUNT) {
        printf("%s%s%zu\n", image_prefix, template_prefix, hits->count);
        return;
    }
    for (size_t i = 0; i < hits->count && !ferror(stdout); i++) {
        const pxh_hit *hit = &hits->items[i];
        printf("%s%s%sx=%" PRId64 " y=%" PRId64 "%s width=%" PRId64 " height=%" PRId64
               " score=%s difference=%.4g center=%.2f,%.2f",
               image_prefix, template_prefix, style(stdout, STYLE_STRONG), hit->x, hit->y,
               style(stdout, STYLE_PLAIN), hit->width, hit->height, short_score(hit->score).text,
               hit->difference, hit->center.x, hit->center.y);
        print_pose(print, hit);
        if (print->names_page)
            printf(" page=%" PRId64, print->page);
        putchar('\n');
    }
}

void print_hits(const printer *print, const char *image, const char *templ, const pxh_hits *hits)
{
    if (print->format == FORMAT_JSON)
        print_json(image, print->page, templ, hits);
    else if (print->format == FORMAT_CSV)
        print_csv(image, print->page, templ, hits);
    else
        print_text(print, image, templ, hits);
}

void print_miss(const char *image, const char *templ, const char *reason)
{
    g_autofree char *image_name = printable_text(image);
    g_autofree char *template_name = printable_text(templ);
    fflush(stdout); /* the two streams may share a file */
    fprintf(stderr, "%s: no match for %s; %s\n", image_name, template_name, reason);
}
